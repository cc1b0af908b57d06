"""An analysis as tables of text, which the terminal and the report both show."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stderr
from typing import NamedTuple

from irdrone.core.console import say
from irdrone.evaluation.analysis import Analysis, GroupScores

PAPERS_NOTE = "The papers' kind of AP is more generous than COCO's. Compare it only with their figures."
_ABSENT = "-"
_SIZE_NAMES = {"small": "small, <32", "medium": "medium, 32-96", "large": "large, 96+"}


class Table(NamedTuple):
    """The first cell of the header is the title, and the first of each row its name."""

    header: list[str]
    rows: list[list[str]]

    def trimmed(self) -> "Table":
        """Without the columns that hold nothing."""
        used = [at for at in range(len(self.header)) if not at or any(row[at] != _ABSENT for row in self.rows)]
        return Table([self.header[at] for at in used], [[row[at] for at in used] for row in self.rows])

    def lines(self) -> Iterator[str]:
        first, *widths = (max(map(len, column)) for column in zip(self.header, *self.rows, strict=True))
        for name, *cells in (self.header, *self.rows):
            yield "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()


def figures(*values: float | None, digits: int = 3) -> list[str]:
    return [_ABSENT if value is None else f"{value:.{digits}f}" for value in values]


def summary(analysis: Analysis) -> list[Table]:
    """The figures of the whole set."""
    papers, pixels = analysis.papers, analysis.pixels
    points = [
        [name, *figures(it.threshold, digits=2), *figures(it.precision, it.recall, it.f1, it.false_positives_per_frame)]
        for name, it in (("default", analysis.default), ("best F1", analysis.best))
    ]
    tables = [Table(["Operating point", "threshold", "precision", "recall", "F1", "false positives per frame"], points)]
    if papers:
        point = [*figures(papers.threshold, digits=2), *figures(papers.precision, papers.recall, papers.f1, None)]
        points.append(["papers' kind", *point])
        kinds = (("COCO", analysis), ("papers' kind, more generous", papers))
        rows = [[name, *figures(it.box_ap, it.box_ap50, it.mask_ap, it.mask_ap50)] for name, it in kinds]
        tables.insert(0, Table(["AP", "box 50-95", "box 50", "mask 50-95", "mask 50"], rows).trimmed())
    if pixels:
        outlines = figures(pixels.mask_iou, pixels.boundary_iou, pixels.boundary_iou_2px)
        blobs = [*figures(pixels.pd), *figures(pixels.fa * 1e6, digits=1), *figures(pixels.niou, pixels.iou)]
        header = ["Masks", "IoU of hits", "Boundary IoU", "at 2 px", "Pd", "Fa per million", "nIoU", "IoU"]
        tables.append(Table(header, [["default", *outlines, *blobs]]))
    return tables


def breakdowns(analysis: Analysis) -> list[Table]:
    """By size, class and background, with precision, recall and F1 at the default threshold."""
    sizes = {_SIZE_NAMES.get(name, name): group for name, group in analysis.by_size.items()}
    groupings = {"Size, px": sizes, "Class": analysis.by_class, "Background": analysis.by_background}
    return [_breakdown(title, groups) for title, groups in groupings.items() if len(groups) > 1]


def show(tables: Sequence[Table], notes: Sequence[str] = ()) -> None:
    """Print to standard output."""
    with redirect_stderr(sys.stdout):  # These are results, but hold names that `say` must spell out.
        for block in filter(None, (*(list(table.lines()) for table in tables), notes)):
            for line in ("", *block):
                say(line)


def _breakdown(title: str, groups: Mapping[str, GroupScores]) -> Table:
    rows = []
    for name, group in groups.items():
        point, papers = group.default, group.papers
        rates = (point.precision, point.recall, point.f1) if group.targets else (None,) * 3
        aps = group.box_ap, group.mask_ap, papers.box_ap if papers else None
        false = round(point.false_positives_per_frame * group.frames)
        rows.append([name, str(group.targets), str(false), *figures(*rates, *aps)])
    header = [title, "targets", "false alarms", "precision", "recall", "F1", "box AP", "mask AP", "papers' box AP"]
    return Table(header, rows).trimmed()
