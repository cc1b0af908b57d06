"""An ablation's runs as tables, beside the published figures."""

from collections.abc import Sequence
from typing import Any

from irdrone.evaluation.tables import Table, figures
from irdrone.models.catalogue import list_models
from irdrone.research.published import BACKGROUNDS, S_DRONE_TITLES, Paper
from irdrone.research.results import figure
from irdrone.research.study import Run

_OURS_ONLY = ("mask AP50", "mask AP", "COCO AP", "COCO mask AP")
_COMPARED = ("recall", "AP", "mask AP", "COCO AP", "COCO mask AP")


def ablation_tables(paper: Paper, runs: Sequence[Run]) -> tuple[list[Table], list[str]]:
    """Tables and notes for one run per row of the paper and, after those, perhaps one with a second seed."""
    repeats = runs[len(paper.rows) :]
    rows = [
        _beside(row.name, run.scores, paper.titles, row.figures) for row, run in zip(paper.rows, runs, strict=False)
    ]
    for run in repeats:
        name = next(row.name for row in paper.rows if row.model == run.model)
        rows.append(_beside(f"{name}, seed {run.seed}", run.scores, paper.titles, [None] * len(paper.titles)))
    tables = [Table(_header(paper.source, paper.titles), rows), _changes(paper, runs), _costs(paper)]

    scenes = runs[len(paper.rows) - 1].scores["by_background"]
    if paper.titles == S_DRONE_TITLES and scenes.keys() == BACKGROUNDS.keys():
        rows = [_beside(name, scenes[name], paper.titles, values) for name, values in BACKGROUNDS.items()]
        tables.append(Table(_header("Table 9, the last row", paper.titles), rows))
    noise = (
        "~ marks a change no larger than the gap between the two seeds. One repeat gives only a rough idea of noise."
        if repeats
        else "Each row has one seed, so small changes may be noise; --second-seed repeats a row to show how much."
    )
    return tables, [f"The paper's budget: {paper.budget}.", paper.caveat, noise]


def _header(name: str, titles: Sequence[str]) -> list[str]:
    return [name, *(cell for title in titles for cell in (title, "paper")), *_OURS_ONLY]


def _beside(name: str, scores: dict[str, Any], titles: Sequence[str], published: Sequence[float | None]) -> list[str]:
    pairs = (
        value for title, theirs in zip(titles, published, strict=True) for value in (figure(scores, title), theirs)
    )
    return [name, *figures(*pairs, *(figure(scores, title) for title in _OURS_ONLY))]


def _changes(paper: Paper, runs: Sequence[Run]) -> Table:
    def changes(run: Run, base: Run) -> list[float | None]:
        pairs = ((figure(run.scores, title), figure(base.scores, title)) for title in _COMPARED)
        return [None if new is None or old is None else new - old for new, old in pairs]

    gaps: list[float | None] = [None] * len(_COMPARED)
    for repeat in runs[len(paper.rows) :]:
        first = next(run for run in runs if run.model == repeat.model)
        gaps = [None if change is None else abs(change) for change in changes(repeat, first)]
    rows = [
        [row.name, paper.rows[row.base].name, *map(_marked, changes(run, runs[row.base]), gaps)]
        for row, run in zip(paper.rows, runs, strict=False)
        if row.base is not None
    ]
    if len(runs) > len(paper.rows):
        rows.append(["gap between seeds", "", *figures(*gaps)])
    return Table(["Our change by", "from", *_COMPARED], rows)


def _marked(change: float | None, gap: float | None) -> str:
    if change is None:
        return figures(None)[0]
    return f"{'~' if gap is not None and abs(change) <= gap + 1e-9 else ''}{change:+.3f}"


def _costs(paper: Paper) -> Table:
    ours, rows = {model["name"]: model for model in list_models()}, []
    for row in paper.rows:
        model, (millions, gflops) = ours[row.model], row.cost or (None, None)
        sizes = figures(model["parameters"] / 1e6, millions, digits=2)
        rows.append([row.name, row.model, *sizes, *figures(model["gflops"], gflops, digits=1)])
    return Table(["Cost at 640×640", "model", "M parameters", "paper", "GFLOPs", "paper"], rows)
