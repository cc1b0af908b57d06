"""What every reader returns, whatever the layout on disk."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from irdrone.core.masks import Rle

PARTS = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Label:
    """One object in one frame.

    Attributes:
        xyxy: its box in pixels, with (0, 0) at the top-left corner of the top-left pixel; inside the frame, not empty.
        class_id: an index into the dataset's `classes`.
        mask: its outline, or None in a box-only set.
        crowd: a region that counts as neither target nor background.
        loose: the box holds the target but does not fit it, so it is matched by centre and teaches no box size.
        track_id: the same for one object throughout its recording, where the layout tells.
    """

    xyxy: tuple[float, float, float, float]
    class_id: int
    mask: Rle | None = None
    crowd: bool = False
    loose: bool = False
    track_id: int | None = None


@dataclass(frozen=True, slots=True)
class Sample:
    """One frame and all that is in it. No labels means an empty frame.

    Attributes:
        name: unique in its dataset: the file's path from the root with `/`, plus `#frame` for a video frame.
        path: the image or video file.
        frame: its index in a video file, or None for an image.
        part: `train`, `val` or `test` as published, or None where the layout has no split.
        recording: the clip that it came from, where the layout tells.
        distance: a word for how far away its targets are, where a split file tells.
    """

    name: str
    path: Path
    width: int
    height: int
    labels: tuple[Label, ...] = ()
    frame: int | None = None
    part: str | None = None
    recording: str | None = None
    distance: str | None = None


@dataclass(frozen=True)
class Dataset:
    """Labelled frames.

    Attributes:
        layout: the name of the format that was read, such as `coco`.
        notes: what the reader assumed or left out, for the user to see.
        partitioned: every sample's `part` is final, as after `merge`, so `partition` takes them as they are.
    """

    root: Path
    layout: str
    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    notes: tuple[str, ...] = ()
    partitioned: bool = False

    def fingerprint(self) -> str:
        """The same for the same frame names and sizes, wherever the dataset is kept."""
        frames = sorted((sample.name, sample.width, sample.height) for sample in self.samples)
        return f"{zlib.crc32(ascii(frames).encode()):08x}"
