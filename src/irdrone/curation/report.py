"""What `data check` finds, and how it reads as text."""

from collections.abc import Iterator
from dataclasses import dataclass

from irdrone.curation.leakage import Leak

_BAR_WIDTH = 40


@dataclass(frozen=True)
class Counts:
    """The content of one part. `classes` counts objects."""

    images: int
    objects: int
    empty_images: int
    classes: dict[str, int]


@dataclass(frozen=True)
class SizeBin:
    """Objects whose size, the square root of their box's area, is `from_px` or more and below `to_px`."""

    from_px: int
    to_px: int | None
    objects: int

    @property
    def span(self) -> str:
        return f"{self.from_px}+" if self.to_px is None else f"{self.from_px}-{self.to_px}"


@dataclass(frozen=True)
class Report(Counts):
    """A dataset's audit. The inherited counts are totals over all parts, and each video frame is an image.

    Attributes:
        masks: how many of the objects have an outline.
        parts: as published; `unassigned` holds the frames that have none.
        problems: each bad label and unreadable file. Training stops at any of them.
        warnings: what would make training or its scores worse than they need be, leaks included.
        notes: what the reader assumed or left out.
        contact_sheet: the picture's path, if one was written.
    """

    layout: str
    masks: int
    parts: dict[str, Counts]
    sizes: list[SizeBin]
    leaks: list[Leak]
    problems: list[str]
    warnings: list[str]
    notes: list[str]
    contact_sheet: str | None = None

    def lines(self) -> Iterator[str]:
        """The report as text."""
        yield f"{self.layout} dataset: {self.images} images, {self.objects} objects, {self.masks} with masks"
        yield ""
        yield f"{'part':<10} {'images':>8} {'empty':>8} {'objects':>8}"
        for name, part in self.parts.items():
            classes = ", ".join(f"{label} {count}" for label, count in part.classes.items())
            yield f"{name:<10} {part.images:8} {part.empty_images:8} {part.objects:8}  {classes}"
        yield ""
        yield f"{'size, px':<10} {'objects':>8}"
        tallest = max(1, *(size.objects for size in self.sizes))
        for size in self.sizes:
            yield f"{size.span:<10} {size.objects:8}  {'#' * -(-size.objects * _BAR_WIDTH // tallest)}".rstrip()
        yield ""
        for kind, messages in (("note", self.notes), ("warning", self.warnings), ("error", self.problems)):
            yield from (f"{kind}: {message}" for message in messages)
        yield f"errors: {len(self.problems)}; warnings: {len(self.warnings)}"
