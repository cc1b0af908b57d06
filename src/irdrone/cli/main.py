"""The `irdrone` command: its verbs and its exit statuses."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from irdrone.core.console import say
from irdrone.core.errors import IrdroneError, UsageError

_TRAIN_EXTRA = {"jinja2", "matio", "matplotlib", "onnx", "safetensors", "torch", "yaml"}


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when all was processed, 1 when an input failed and 2 for a wrong call."""
    # NumPy's BLAS threads would spin against the networks' threads, and our matrices are too small to need them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with _stopping_on_signals(arguments):
            _run(arguments)
    except OSError as error:
        say(f"error: {error.filename or 'reading or writing failed'}: {error.strerror or error}")
        sys.exit(1)
    except IrdroneError as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except ModuleNotFoundError as error:
        if error.name == "openvino":
            say("error: OpenVINO is not installed; it comes with irdrone on x86-64 only")
        elif error.name in _TRAIN_EXTRA:
            say(f"error: this needs {error.name}; install irdrone with its train extra: pip install '.[train]'")
        else:
            raise
        sys.exit(2)


def _run(arguments: list[str] | None) -> None:
    """The imports are here, so that a signal that comes during them is caught."""
    import typer

    from irdrone.cli import (
        bench,
        cite,
        data,
        demo,
        detect,
        evaluate,
        explain,
        export,
        models,
        reproduce,
        track,
        train,
        watch,
    )

    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(demo.demo)
    app.command()(detect.detect)
    app.command()(track.track)
    app.command()(watch.watch)
    app.command()(train.train)
    app.command("eval")(evaluate.evaluate)
    app.command()(export.export)
    app.command()(models.models)
    app.command()(bench.bench)
    app.command()(explain.explain)
    app.command()(reproduce.reproduce)
    app.command()(reproduce.cross_validate)
    app.command()(cite.cite)
    app.add_typer(data.app, name="data")

    def print_version(wanted: bool) -> None:
        if wanted:
            from importlib.metadata import version

            print(f"irdrone {version('irdrone')}")
            raise typer.Exit

    @app.callback()
    def top(version: Annotated[bool, typer.Option("--version", callback=print_version, is_eager=True)] = False) -> None:
        """Find and outline small drones in thermal images and video."""

    app(arguments, prog_name="irdrone")


@contextmanager
def _stopping_on_signals(arguments: list[str] | None) -> Iterator[None]:
    """SIGTERM and Ctrl-C end a verb quietly, with 128 and the signal's number, once it has cleared up.

    For `watch` they are the ordinary end. It has handlers of its own for as long as it has anything to clear up.
    """
    words = sys.argv[1:] if arguments is None else arguments
    watching = words[:1] == ["watch"] and "--check" not in words
    caught: list[int] = []

    def stop(number: int, _: object) -> None:
        if watching:
            os._exit(0)
        caught.append(number)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    heeded = [signal.SIGTERM] + [signal.SIGINT] * (signal.getsignal(signal.SIGINT) != signal.SIG_IGN)
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if not caught:
            raise
        sys.exit(128 + caught[0])  # A library that is being imported turns the interruption into an error of its own.
    finally:
        for number, handler in before.items():  # The command itself has only to exit now, with the status that it has.
            signal.signal(number, signal.SIG_IGN if watching and arguments is None else handler)
