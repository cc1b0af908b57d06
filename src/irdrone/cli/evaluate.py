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
    device: options.DeviceOption = "cpu",
    report: Annotated[Path | None, typer.Option(help="An HTML file to write, with plots and pictures.")] = None,
    alert_conf: options.AlertConfOption = None,
    motion: options.MotionOption = True,
    fps: options.FpsOption = None,
    false_alerts_per_hour: Annotated[
        float | None, typer.Option(help="On labelled video, choose the --alert-conf that keeps to this budget.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Score a model on labelled frames or video."""
    from irdrone.evaluation import tables
    from irdrone.evaluation.evaluate import evaluate
    from irdrone.evaluation.video_tables import video_tables

    analysis = evaluate(
        data,
        model,
        split=split,
        part=part,
        class_map=options.parse_class_map(class_map),
        report=report,
        alert_conf=alert_conf,
        motion=motion,
        fps=fps,
        false_alerts_per_hour=false_alerts_per_hour,
        conf=conf,
        runtime=runtime,
        threads=threads,
        device=device,
    )
    if as_json:
        print(json.dumps(asdict(analysis), indent=2))
    else:
        print(f"{analysis.frames} frames, {analysis.targets} targets")
        tables.show([*tables.summary(analysis), *tables.breakdowns(analysis), *video_tables(analysis.video)])
