"""What the formats with one label file per clip share. A clip is a video file or a folder of numbered images."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from irdrone.datasets.readers.names import fold, natural_order, path_part, role, words
from irdrone.datasets.readers.pairing import LABEL_ENDING, Pairs, pair, report
from irdrone.datasets.readers.reading import Reading, Size
from irdrone.datasets.readers.text import LabelError
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Label, Sample
from irdrone.media.images import IMAGE_SUFFIXES, image_size
from irdrone.media.video import VIDEO_SUFFIXES, read_video, video_info

_THERMAL = {"ir", "infrared", "thermal"}
_VISIBLE = {"v", "rgb", "visible"}
# File names that say nothing of their clip, which is then named by its folder.
_GENERIC = {*_THERMAL, *_VISIBLE, "video", "gt", "groundtruth", "rect", "label", "labels"}


@dataclass(frozen=True)
class Found:
    """Clips and their label files. `images` holds the frames of each clip that is a folder."""

    pairs: Pairs
    images: dict[Path, list[Path]]

    def __bool__(self) -> bool:
        return bool(self.pairs)


@dataclass(frozen=True)
class Clip:
    """A clip whose labels are about to be read. `images` is empty for a video."""

    recording: str
    path: Path
    label_file: Path
    images: list[Path]
    size: Size
    length: int

    def check_length(self, rows: int) -> None:
        # Some containers only estimate their length, so decoding has the last word.
        if rows != self.length and rows != (length := len(self.images) or _count_frames(self.path)):
            raise LabelError(f"has labels for {rows} frames, but {self.path.name} has {length}")


def find(tree: Tree, label_files: Sequence[Path]) -> Found:
    """Match each label file to the video of its name, the frames around it, or the folder of its name."""
    if not label_files:
        return Found(Pairs(), {})
    videos = tree.files(VIDEO_SUFFIXES)
    pairs = pair(tree, videos, label_files)
    images, bare, by_name = defaultdict(list), defaultdict(list), defaultdict(list)
    for image in tree.files(IMAGE_SUFFIXES):
        images[image.parent].append(image)
    for folder in images:
        by_name[fold(folder.name)].append(folder)
        bare[folder].append(folder)
        if role(folder.name) == "pixels":
            bare[folder.parent].append(folder)
    for video in pairs.bare:
        bare[video.parent].append(video)
    orphans = []
    for file in pairs.orphans:
        if _is_generic(file):
            matches = bare.get(_home(file), [])
        else:
            matches = by_name.get(fold(LABEL_ENDING.sub("", file.stem)), [])
            matches = [match for match in matches if match == file.parent or match.parent == file.parent] or matches
        matches = [match for match in matches if match in images] or matches
        if len(matches) == 1 and matches[0] not in pairs.labels:
            pairs.labels[matches[0]] = file
        else:
            orphans.append(file)
    unlabelled = [video for video in pairs.bare if video not in pairs.labels]
    return Found(replace(pairs, orphans=orphans, bare=unlabelled), images)


def read(reading: Reading, found: Found, labels_of: Callable[[Reading, Clip], Sequence[Sequence[Label]]]) -> None:
    """Add every frame of every wanted clip. `labels_of` gives a clip's labels, frame by frame."""
    tree = reading.tree
    report(reading, found.pairs, "clip")
    for video in found.pairs.bare:
        reading.count("videos left out because they have no label file", tree.name(video))
    for folder in found.images:
        if folder not in found.pairs.labels:
            reading.count("folders of images left out because they have no label file", tree.name(folder))
    for path, recording in _recordings(tree, list(_thermal_first(reading, found.pairs.labels))).items():
        file = found.pairs.labels[path]
        images = sorted(found.images.get(path, ()), key=lambda image: natural_order(fold(image.stem)))
        if reading.split and not reading.split.lists_clip(recording, None if images else tree.name(path)):
            reading.count("clips left out because the split file does not list them")
            continue
        with reading.checking(file):
            if images:
                size, length = image_size(images[0]), len(images)
            else:
                info = video_info(path)
                size, length = (info.width, info.height), info.frames or _count_frames(path)
            clip = Clip(recording, path, file, images, size, length)
            _add_frames(reading, clip, labels_of(reading, clip))


def _add_frames(reading: Reading, clip: Clip, frames: Sequence[Sequence[Label]]) -> None:
    clip_name = reading.tree.name(clip.path)
    part = path_part(reading.tree.name(clip.images[0]) if clip.images else clip_name)
    for index, labels in enumerate(frames):
        path, frame = (clip.images[index], None) if clip.images else (clip.path, index)
        name = reading.tree.name(path) if clip.images else f"{clip_name}#{index}"
        if reading.wants(name, clip.recording):
            reading.add(Sample(name, path, *clip.size, tuple(labels), frame, part, clip.recording))


def _thermal_first(reading: Reading, labels: dict[Path, Path]) -> Iterator[Path]:
    """Sets that publish both bands give the thermal one."""
    bands = {path: next(iter(words(file.stem)), "") for path, file in labels.items()}
    both = not _THERMAL.isdisjoint(bands.values())
    for path, band in bands.items():
        if both and band in _VISIBLE:
            reading.count("visible-light clips left out in favour of the thermal ones", reading.tree.name(path))
        else:
            yield path


def _recordings(tree: Tree, paths: list[Path]) -> dict[Path, str]:
    """A clip's own name, or its path from the root where two clips share a name."""
    homes = {}
    for path in paths:
        if path.is_dir():
            homes[path] = path.parent if fold(path.name) in ("img", "img1", "imgs", "images", "frames") else path
        else:
            homes[path] = path.parent if _is_generic(path) else path.with_suffix("")
    uses = Counter(home.name for home in homes.values())
    shared = Counter(homes.values())
    return {
        path: home.name if uses[home.name] == 1 else tree.name(home if shared[home] == 1 else path)
        for path, home in homes.items()
    }


def _is_generic(file: Path) -> bool:
    return _GENERIC.issuperset(words(file.stem))


def _home(file: Path) -> Path:
    """The folder of the clip that a label file with a generic name lies in."""
    return file.parent.parent if fold(file.parent.name) == "gt" else file.parent


def _count_frames(video: Path) -> int:
    return sum(1 for _ in read_video(video))
