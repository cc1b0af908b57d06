"""What the names of folders, files and classes say."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

PART_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ROLE_WORDS = {
    **dict.fromkeys(("image", "images", "img", "imgs", "jpegimages", "frames", "mixed", "video", "videos"), "pixels"),
    **dict.fromkeys(("label", "labels", "annotation", "annotations", "xml", "xmls", "txt", "gt"), "labels"),
    **dict.fromkeys(("mask", "masks"), "labels"),
}
_QUALIFIERS = {"final", "yolo", "voc", "jpeg", "png"}
_FILLER = re.compile(r"set|data|dataset|split|dev|obj|20\d\d")


def fold(text: str) -> str:
    """Text without the differences that some file systems ignore."""
    return unicodedata.normalize("NFC", text).casefold()


def class_name(text: str) -> str:
    """The one spelling of a class."""
    name = " ".join(fold(text).split())
    return "drone" if name == "uav" else name


def natural_order(text: str) -> list[tuple[str, int, str]]:
    """A sort key that puts 9 before 10."""
    return [(word, int(digits or 0), digits) for word, digits in re.findall(r"(\D*)(\d*)", text)]


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`TrainVideos_2017` gives train, videos and 2017."""
    return tuple(re.findall(r"\d+|[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name))))


@lru_cache(maxsize=4096)
def role(folder: str) -> str | None:
    """`pixels` for a name such as `JPEGImages`, `labels` for one such as `final_labels`."""
    return next((_ROLE_WORDS[word] for word in reversed(words(folder)) if word in _ROLE_WORDS), None)


def innermost_role(folders: Iterable[str]) -> str | None:
    return next(filter(None, map(role, reversed(list(folders)))), None)


@lru_cache(maxsize=4096)
def without_role(folder: str) -> str:
    """What tells this folder from others of its role: `train_images` and `train_labels` both give `train`."""
    if role(folder) is None:
        return fold(folder)
    return "_".join(word for word in words(folder) if word not in _ROLE_WORDS and word not in _QUALIFIERS)


@lru_cache(maxsize=4096)
def folder_part(folder: str) -> str | None:
    """The part that a folder such as `val2017` holds. `flight_test_3` is a recording, not a part."""
    rest = [word for word in words(without_role(folder)) if not _FILLER.fullmatch(word)]
    return PART_WORDS.get(rest[0]) if len(rest) == 1 else None


def path_part(name: str) -> str | None:
    """The part of a file, from the outermost of its folders that names one. `training_data/test` is still held out."""
    parts = filter(None, map(folder_part, name.split("/")[:-1]))
    return min(parts, key=lambda part: part == "train", default=None)


def stem_part(stem: str) -> str | None:
    """The part that a file such as `instances_train2017` or `test_full` describes."""
    parts = {PART_WORDS[word] for word in words(stem) if word in PART_WORDS}
    return parts.pop() if len(parts) == 1 else None
