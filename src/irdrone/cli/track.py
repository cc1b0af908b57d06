"""`irdrone track`."""

from pathlib import Path
from typing import Annotated

import typer

from irdrone.cli import options
from irdrone.core.console import say


def track(
    sources: Annotated[list[str], typer.Argument(metavar="VIDEO...", help="Videos, folders of frames, or globs.")],
    model: options.ModelOption = None,
    jsonl: Annotated[
        Path | None, typer.Option(help="Write one JSON line per frame here.", show_default="standard output")
    ] = None,
    events: Annotated[Path | None, typer.Option(help="Write one JSON line per event here.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write videos with trails and insets into this folder.")] = None,
    mot: Annotated[Path | None, typer.Option(help="Write a MOT text file per clip into this folder.")] = None,
    alert_conf: options.AlertConfOption = None,
    motion: options.MotionOption = True,
    fps: options.FpsOption = None,
    conf: options.ConfOption = None,
    runtime: options.RuntimeOption = None,
    threads: options.ThreadsOption = None,
    device: options.DeviceOption = "cpu",
) -> None:
    """Follow targets through video, and raise one alert per drone."""
    from irdrone.pipeline.track_files import track
    from irdrone.tracking.alerts import Event

    def tell(source: Path, event: Event) -> None:
        if event.event != "track_ended":
            say(f"{event.event}: {event.label} #{event.track_id} at {event.time:.2f} s in {source}")

    summary = track(
        sources,
        model,
        jsonl=jsonl or (None if str(events) == "-" else "-"),
        events=events,
        out=out,
        mot=mot,
        alert_conf=alert_conf,
        motion=motion,
        fps=fps,
        on_event=tell,
        on_error=lambda error: say(f"error: {error}"),
        conf=conf,
        runtime=runtime,
        threads=threads,
        device=device,
    )
    failed = f"; {len(summary.errors)} failed" if summary.errors else ""
    cautions = f"; cautions: {summary.cautions}" if summary.cautions else ""
    say(f"files: {summary.files}{failed}; frames: {summary.frames}; alerts: {summary.alerts}{cautions}")
    raise typer.Exit(1 if summary.errors else 0)
