"""`irdrone detect`."""

from pathlib import Path
from typing import Annotated

import typer

from irdrone.cli.options import ConfOption, DeviceOption, ModelOption, RuntimeOption, ThreadsOption
from irdrone.core.console import say


def detect(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Images, videos, folders or globs.")],
    model: ModelOption = None,
    conf: ConfOption = None,
    jsonl: Annotated[
        Path | None, typer.Option(help="Write one JSON line per frame here.", show_default="standard output")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Write annotated images and videos into this folder.")] = None,
    runtime: RuntimeOption = None,
    threads: ThreadsOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Find and outline drones in images and videos."""
    from irdrone.pipeline.files import detect

    summary = detect(
        sources,
        model,
        jsonl=jsonl or "-",
        out=out,
        on_error=lambda error: say(f"error: {error}"),
        conf=conf,
        runtime=runtime,
        threads=threads,
        device=device,
    )
    failed = f"; {len(summary.errors)} failed" if summary.errors else ""
    say(f"files: {summary.files}{failed}; frames: {summary.frames}; detections: {summary.detections}")
    raise typer.Exit(1 if summary.errors else 0)
