"""What all readers share: checking labels, collecting samples, and telling the user."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pycocotools import mask as coco_mask

from irdrone.core.errors import InputError
from irdrone.core.input_rule import check_size
from irdrone.core.masks import Rle
from irdrone.datasets.readers.names import class_name, natural_order
from irdrone.datasets.readers.split_file import SplitFile
from irdrone.datasets.readers.text import LabelError
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Dataset, Label, Sample

Size = tuple[int, int]


class Reading:
    """One dataset while it is being read."""

    def __init__(self, tree: Tree, on_problem: Callable[[InputError], None] | None = None) -> None:
        self.tree = tree
        self.split: SplitFile | None = None
        self.samples: dict[str, Sample] = {}
        self.problems = 0
        self._on_problem = on_problem
        self._class_ids: dict[str, int] = {}
        self._declared: dict[str, None] = {}
        self._assumed_drone: str | None = None
        self._notes: dict[str, None] = {}
        self._counts: dict[str, list[str]] = {}

    @contextmanager
    def checking(self, where: object) -> Iterator[None]:
        """Report what goes wrong in the block. If the caller collects problems, go on after the block."""
        try:
            yield
        except LabelError as error:
            self.problem(f"{where}: {error}")
        except InputError as error:
            if self._on_problem is None:
                raise
            self.problem(str(error))

    def problem(self, message: str) -> None:
        if self._on_problem is None:
            raise InputError(message) from None
        self.problems += 1
        self._on_problem(InputError(message))

    def note(self, text: str) -> None:
        self._notes[text] = None

    def count(self, what: str, example: str = "") -> None:
        """Add one to the note `what: N`."""
        self._counts.setdefault(what, []).append(example)

    def wants(self, name: str, recording: str | None = None) -> bool:
        """Whether to read an image's labels. One that the split file leaves out costs no time and raises no error."""
        if self.split is None or self.split.claim(name, recording):
            return True
        self.count("frames left out because the split file does not list them")
        return False

    def declare(self, classes: Iterable[str]) -> None:
        """Name classes in their order, also those that no label uses."""
        self._declared.update(dict.fromkeys(map(class_name, classes)))

    def unnamed_class(self, index: int = 0, first: int = 0) -> str:
        """A name for a class that has only a number. A lone class with the format's `first` number is the drone."""
        self._assumed_drone = f"class_{first}"
        return f"class_{index}"

    def label(
        self,
        xyxy: Sequence[float],
        name: str,
        size: Size,
        mask: Rle | None = None,
        crowd: bool = False,
        loose: bool = False,
    ) -> Label:
        """A label cut to its frame."""
        x1, y1, x2, y2 = map(float, xyxy)
        width, height = map(float, size)
        if not (x2 > x1 and y2 > y1):
            raise LabelError(f"the box is {x2 - x1:g}×{y2 - y1:g} px; its width and height must be above 0")
        if min(x1, y1) >= 0 and max(x1, y1, x2 - x1, y2 - y1) <= 1 and (x2 - x1) * (y2 - y1) < 0.99:
            raise LabelError("these look like fractions of the frame: the box is under a pixel, in its top-left corner")
        box = max(x1, 0.0), max(y1, 0.0), min(x2, width), min(y2, height)
        if box[2] <= box[0] or box[3] <= box[1]:
            raise LabelError(f"the box ({x1:g}, {y1:g}, {x2:g}, {y2:g}) lies outside the {size[0]}×{size[1]} frame")
        if not (name := class_name(name)):
            raise LabelError("the class has no name")
        if max(-x1, -y1, x2 - width, y2 - height) > 0.5:
            self.count("boxes cut to the edge of their frame")
        if mask is not None and coco_mask.area(mask) == 0:
            self.count("outlines that cover no pixel, kept as boxes")
            mask = None
        return Label(box, self._class_ids.setdefault(name, len(self._class_ids)), mask, crowd, loose)

    def add(self, sample: Sample) -> None:
        earlier = self.samples.get(sample.name)
        if earlier is not None:
            if earlier.labels != sample.labels:
                raise LabelError(f"{sample.name} is listed twice, with different labels")
            sample = replace(sample, part=self.one_part(sample.name, {earlier.part, sample.part}))
        self.samples[sample.name] = sample

    def one_part(self, name: str, parts: set[str | None]) -> str | None:
        """Settle a frame that is listed in several parts, so that nothing is both learned from and scored on."""
        given = [part for part in ("train", "test", "val") if part in parts]
        if len(given) > 1:
            self.count(f"frames listed in {' and '.join(given)}, kept in {given[0]} only", name)
        return given[0] if given else None

    def finish(self, layout: str) -> Dataset:
        """The dataset, with its samples in order of file name and frame."""
        classes = [*self._declared, *sorted(self._class_ids.keys() - self._declared.keys(), key=natural_order)]
        positions = {name: index for index, name in enumerate(classes)}
        samples = sorted(self.samples.values(), key=lambda sample: (self.tree.name(sample.path), sample.frame or 0))
        samples = renumbered(samples, [positions[name] for name in self._class_ids])
        if self._assumed_drone is not None and classes in ([], [self._assumed_drone]):
            classes = ["drone"]
            self.note("the labels name no class, so their one class is taken to be drone")
        elif self._assumed_drone is not None:
            self.note(f"the labels name no class; a class map can rename {', '.join(classes)}")
        if len({sample.part is None for sample in samples}) == 2:
            for sample in samples:
                if sample.part is None:
                    self.count("frames in no given part, which count as training frames", sample.name)
        counts = [
            f"{what}: {len(examples)}" + (f" (first: {examples[0]})" if examples[0] else "")
            for what, examples in self._counts.items()
        ]
        return Dataset(self.tree.root, layout, tuple(classes), tuple(samples), (*self._notes, *counts))


def renumbered(samples: Iterable[Sample], new_ids: Sequence[int | None]) -> list[Sample]:
    """Samples whose class `i` has become `new_ids[i]`. Labels of a class that becomes None are removed."""
    if list(new_ids) == list(range(len(new_ids))):
        return list(samples)
    return [
        replace(
            sample,
            labels=tuple(
                replace(label, class_id=new_id)
                for label in sample.labels
                if (new_id := new_ids[label.class_id]) is not None
            ),
        )
        for sample in samples
    ]


def corners(x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
    return x, y, x + width, y + height


def checked_size(width: int, height: int) -> Size:
    """A frame size that a label file states, held to the pixel limit before a mask of that size is made."""
    try:
        check_size(width, height)
    except InputError as error:
        raise LabelError(str(error)) from None
    return width, height
