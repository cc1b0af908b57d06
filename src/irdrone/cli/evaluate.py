"""`irdrone eval`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from irdrone.cli import options


def evaluate(
    data: Annotated[Path, typer.Argument(help="A dataset's folder, or a YOLO data.yaml.")],
    model: options.ModelOption = None,
    split: options.SplitOption = None,
    part: Annotated[str | None, typer.Option(help="train, val, test or all.", show_default="the held-out part")] = None,
    class_map: options.ClassMapOption = None,
    conf: options.ConfOption = None,
    runtime: options.RuntimeOption = None,
    threads: options.ThreadsOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score a model on labelled frames."""
    from irdrone.evaluation.evaluate import evaluate
    from irdrone.inference.detector import Detector

    detector = Detector(model, conf=conf, runtime=runtime, threads=threads)
    scores = evaluate(data, detector, split=split, part=part, class_map=options.parse_class_map(class_map))
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    print(f"{scores.frames} frames, {scores.targets} targets")
    for name, strict, lenient in (("box", scores.box_ap, scores.box_ap50), ("mask", scores.mask_ap, scores.mask_ap50)):
        if strict is not None:
            print(f"{name:<5} AP50-95 {strict:.3f}   AP50 {lenient:.3f}")
    print("          threshold  precision  recall     F1  false positives per frame")
    for name, point in (("default", scores.default), ("best F1", scores.best)):
        figures = f"{point.precision:10.3f} {point.recall:7.3f} {point.f1:6.3f} {point.false_positives_per_frame:6.3f}"
        print(f"{name}   {point.threshold:9.2f} {figures}")
