"""A run's curves, as a picture and as JSON."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from irdrone.core.files import replacing
from irdrone.training.checkpoint import RunState

SCORE_NAMES = {"box_ap": "box AP", "mask_ap": "mask AP", "recall": "recall", "precision": "precision"}


def write_curves(out: Path, state: RunState) -> None:
    """Write `curves.png` and `curves.json` into a run's folder."""
    figure = Figure(figsize=(11, 4), layout="constrained")
    losses, scores = figure.subplots(1, 2, sharex=True)
    for name in state.losses[0] if state.losses else ():
        values = [point[name] for point in state.losses]
        if name != "step" and any(values):
            losses.plot([point["step"] for point in state.losses], values, label=name, linewidth=1)
    losses.set(title="Training losses", xlabel="step", yscale="log")

    points = state.validations
    for key, name in SCORE_NAMES.items():
        if key in points[0]:
            scores.plot([point["step"] for point in points], [point[key] for point in points], "o-", label=name)
    scores.axvline(points[state.best]["step"], color="grey", linestyle=":", label="kept")
    scores.set(title="Validation", xlabel="step", ylim=(0, 1.02))
    for axes in (losses, scores):
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    with replacing(out / "curves.png") as scratch:
        figure.savefig(scratch, dpi=100)
    with replacing(out / "curves.json") as scratch:
        scratch.write_text(json.dumps({"losses": state.losses, "validations": state.validations}), encoding="utf-8")
