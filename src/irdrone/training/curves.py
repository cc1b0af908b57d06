"""A run's curves, as a picture and as JSON."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from irdrone.core.files import replacing
from irdrone.training.checkpoint import Journal

SCORE_NAMES = {"box_ap": "box AP", "mask_ap": "mask AP", "recall": "recall", "precision": "precision"}


def write_curves(out: Path, journal: Journal) -> None:
    """Write `curves.png` and `curves.json` into a run's folder."""
    figure = Figure(figsize=(11, 4), layout="constrained")
    losses, scores = figure.subplots(1, 2, sharex=True)
    for name in journal.losses[0] if journal.losses else ():
        values = [point[name] for point in journal.losses]
        if name != "step" and any(values):
            losses.plot([point["step"] for point in journal.losses], values, label=name, linewidth=1)
    losses.set(title="Training losses", xlabel="step", yscale="log")

    points = journal.validations
    for key, name in SCORE_NAMES.items():
        if key in points[0]:
            scores.plot([point["step"] for point in points], [point[key] for point in points], "o-", label=name)
    scores.axvline(points[journal.best]["step"], color="grey", linestyle=":", label="kept")
    scores.set(title="Validation", xlabel="step", ylim=(0, 1.02))
    for axes in (losses, scores):
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    with replacing(out / "curves.png") as scratch:
        figure.savefig(scratch, dpi=100)
    with replacing(out / "curves.json") as scratch:
        scratch.write_text(json.dumps({"losses": journal.losses, "validations": journal.validations}), encoding="utf-8")
