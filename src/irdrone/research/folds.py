"""Stratified k-fold cross-validation."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from irdrone.core.console import say
from irdrone.core.errors import InputError, UsageError
from irdrone.curation.split import split_dataset
from irdrone.datasets.opening import open_dataset
from irdrone.evaluation.tables import Table, figures
from irdrone.research.results import FIGURES, Results, conclude, figure
from irdrone.research.study import Run, Study, Training, Trial, trial_name
from irdrone.training.initialisation import load_parent


def cross_validate(
    data: str | Path,
    out: str | Path,
    *,
    models: str | Path | Sequence[str | Path],
    folds: int = 3,
    by: str = "similarity",
    training: Training | None = None,
    split: str | Path | None = None,
    class_map: Mapping[str, str | None] | None = None,
) -> Results:
    """Deal all frames into folds, and score each model on every fold after training it on the others.

    Each fold gets a like share of each class and of the empty frames. The same call goes on after any stop.

    Args:
        out: the study's folder.
        models: as `model` for `irdrone.train`. All get the same folds, and later ones are compared with the first.
        by: what stays in one fold, as for `irdrone data split`: `similarity`, `recording` or `time`.
        training: the budget, recipe and seed of each run.
        split: a CSV file. Only the frames that it lists are dealt.
    """
    models = [models] if isinstance(models, str | Path) else list(models)
    names, training = [trial_name(model) for model in models], training or Training()
    if not names or len(set(names)) < len(names):
        raise UsageError("name at least one model, and each only once")
    dataset = open_dataset(data, split, class_map)
    notes = [f"{folds} folds by {by}. Validation frames are a slice of each run's training folds."]
    for model in models:
        if (parent := load_parent(model)) and dataset.fingerprint() in parent[1].training.get("datasets", ()):
            notes.append(
                f"{model} was trained on this dataset, so its folds are not new to it and its figures flatter."
            )
            say(f"warning: {notes[-1]}")
    study = Study(Path(out), data, dataset, class_map, training, study="cross-validation", folds=folds, by=by)

    if not study.started:
        for stale in study.out.glob("fold-*.csv"):
            stale.unlink()
        path = study.out / "fold.csv"
        made = split_dataset(data, path, folds=folds, by=by, seed=training.seed, split=split, class_map=class_map)
        if made.problems:
            raise InputError(made.problems[0])
        for warning in made.warnings:
            say(f"warning: {warning}")
    trials = [
        Trial(f"{name}-fold-{fold}", model, study.out / f"fold-{fold}.csv")
        for name, model in zip(names, models, strict=True)
        for fold in range(1, folds + 1)
    ]
    runs = study.run(trials, "test")
    per_model = [runs[start : start + folds] for start in range(0, len(runs), folds)]
    notes += [_comparison(others, per_model[0]) for others in per_model[1:]]
    return conclude(study, runs, [_table(one) for one in per_model], notes)


def _table(runs: Sequence[Run]) -> Table:
    values = [[figure(run.scores, title) for title in FIGURES] for run in runs]
    rows = [
        [f"fold {fold}", str(run.scores["frames"]), str(run.scores["targets"]), *figures(*row)]
        for fold, (run, row) in enumerate(zip(runs, values, strict=True), 1)
    ]
    columns = [[value for value in column if value is not None] for column in zip(*values, strict=True)]
    for name, statistic in (("mean", statistics.mean), ("standard deviation", statistics.stdev)):
        rows.append([name, "", "", *figures(*(statistic(it) if len(it) > 1 else None for it in columns))])
    return Table([runs[0].model, "frames", "targets", *FIGURES], rows)


def _comparison(runs: Sequence[Run], first: Sequence[Run]) -> str:
    title = "F1" if all(figure(run.scores, "COCO AP") is None for run in runs) else "COCO AP"
    pairs = (
        (figure(ours.scores, title), figure(theirs.scores, title)) for ours, theirs in zip(runs, first, strict=True)
    )
    wins = sum((ours or 0) > (theirs or 0) for ours, theirs in pairs)
    return f"{runs[0].model} beats {first[0].model} by {title} in {wins} of {len(runs)} folds."
