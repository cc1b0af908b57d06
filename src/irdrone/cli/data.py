"""`irdrone data`."""

from pathlib import Path
from typing import Annotated

import typer

from irdrone.core.console import say

app = typer.Typer(help="Check, split, convert, download or synthesise a dataset.", no_args_is_help=True)


@app.command()
def synth(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    frames: Annotated[int, typer.Option(help="How many, over train, val and test.")] = 200,
    seed: Annotated[int, typer.Option(help="The same seed gives the same frames.")] = 0,
) -> None:
    """Draw a synthetic COCO dataset, to try the other commands on."""
    from irdrone.curation.synth import NOTICE, write_synthetic

    say(f"wrote {frames} synthetic frames to {write_synthetic(out, frames, seed)}")
    say(NOTICE)
