"""`irdrone watch`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from irdrone.cli import options
from irdrone.core.console import say
from irdrone.core.errors import UsageError


def watch(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL...", help="RTSP or HTTP URLs, local cameras' numbers, or video files."),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A site file, in place of URLs. Options override it.")] = None,
    events: Annotated[
        Path | None, typer.Option(help="Append one JSON line per event here.", show_default="standard output")
    ] = None,
    store: Annotated[
        Path | None, typer.Option(help="The folder for alerts and their clips.", show_default="irdrone-watch")
    ] = None,
    webhook: Annotated[list[str] | None, typer.Option(metavar="URL", help="POST alerts and faults here.")] = None,
    mqtt: Annotated[list[str] | None, typer.Option(metavar="URL", help="Publish events to mqtt://HOST:PORT.")] = None,
    resend: Annotated[bool, typer.Option("--resend", help="Send again what receivers have refused.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Open each camera, send each receiver a test event, and exit with 0 or 1.")
    ] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Serve the web page. --host and --port imply it.")] = False,
    host: Annotated[
        str | None, typer.Option(help="Any but loopback needs IRDRONE_TOKEN to be set.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The page's port.", show_default="8080")] = None,
    model: options.ModelOption = None,
    alert_conf: options.AlertConfOption = None,
    conf: options.ConfOption = None,
    runtime: options.RuntimeOption = None,
    threads: Annotated[int | None, typer.Option(help="Threads for each camera's networks.", show_default="1")] = None,
) -> None:
    """Watch cameras around the clock, and store and deliver alerts."""
    from irdrone.inference.runtimes import SHIPPED
    from irdrone.service.run import watch

    if len(webhook or ()) > 1 or len(mqtt or ()) > 1:  # The last would win, and the others would never hear of it.
        raise UsageError("give --webhook and --mqtt once each; a site file (--config) takes several webhooks")
    web = _given(host=host, port=port)
    settings = _given(
        model=model if model in (None, *SHIPPED) else Path(str(model)).absolute(),
        alert_conf=alert_conf,
        conf=conf,
        runtime=runtime,
        threads=threads,
        storage=store and {"folder": store.absolute()},
        webhook=[{"url": webhook[0]}] if webhook else None,
        mqtt={"url": mqtt[0]} if mqtt else None,
        web=web if web or serve else None,
    )
    if check:
        raise typer.Exit(_check(sources or [], config, settings))
    watch(sources or (), config=config, settings=settings, events=events or "-", on_event=_tell, resend=resend)


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _check(sources: list[str], config: Path | None, settings: dict[str, Any]) -> int:
    from irdrone.service.check import check_site

    results = check_site(sources, config=config, settings=settings)
    width = max(len("Name"), *(len(it.name) for it in results))
    rows = [(it.kind, it.name, "ok" if it.ok else "FAILED", it.detail) for it in results]
    for kind, name, verdict, detail in [("Part", "Name", "Result", "Detail"), *rows]:
        typer.echo(f"{kind:8}  {name:{width}}  {verdict:6}  {detail}")
    return 0 if all(it.ok for it in results) else 1


def _tell(record: dict[str, Any]) -> None:
    from irdrone.service.journal import summary

    if record["event"] not in ("heartbeat", "track_update", "track_ended"):
        say(f"{record['utc']} {summary(record)}")
