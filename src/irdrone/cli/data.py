"""`irdrone data`."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from irdrone.cli.options import ClassMapOption, JsonOption, SplitOption, parse_class_map
from irdrone.core.console import say
from irdrone.core.errors import UsageError

app = typer.Typer(help="Check, split, convert, download or synthesise a dataset.", no_args_is_help=True)

DataArgument = Annotated[Path, typer.Argument(help="A dataset's folder, or a YOLO data.yaml.")]
NewFolderOption = Annotated[Path, typer.Option(help="A new or empty folder.")]


@app.command()
def check(
    data: DataArgument,
    out: Annotated[
        Path | None, typer.Option(help="The folder for the contact sheet.", show_default="the working directory")
    ] = None,
    split: SplitOption = None,
    class_map: ClassMapOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count, draw and audit a dataset: bad labels, missing negatives and leakage."""
    from irdrone.curation.check import check_dataset

    report = check_dataset(data, split=split, class_map=parse_class_map(class_map), out=out, sheet=True)
    if as_json:
        print(json.dumps(asdict(report), indent=2))
    else:
        with redirect_stderr(sys.stdout):  # These are results, but hold file names that `say` must spell out.
            for line in report.lines():
                say(line)
    if report.contact_sheet:
        say(f"contact sheet: {report.contact_sheet}")
    raise typer.Exit(1 if report.problems else 0)


@app.command("split")
def make_split(
    data: DataArgument,
    out: Annotated[Path, typer.Option(help="A new CSV file, for the --split of other commands.")],
    shares: Annotated[str | None, typer.Option(help="Of train, val and test.", show_default="70,15,15")] = None,
    folds: Annotated[int | None, typer.Option(help="Write this many files, each with another test part.")] = None,
    by: Annotated[str, typer.Option(help="similarity, recording or time.")] = "similarity",
    seed: Annotated[int, typer.Option(help="The same seed gives the same split.")] = 0,
    split: SplitOption = None,
    class_map: ClassMapOption = None,
) -> None:
    """Split a dataset so that recordings and near copies stay in one part."""
    from irdrone.curation.split import split_dataset

    try:
        numbers = None if shares is None else [float(share) for share in shares.split(",")]
    except ValueError:
        raise UsageError(f"--shares takes numbers such as 70,15,15, not {shares!r}") from None
    made = split_dataset(
        data, out, shares=numbers, folds=folds, by=by, seed=seed, split=split, class_map=parse_class_map(class_map)
    )
    for path, sizes in made.files.items():
        say(f"wrote {path}: {', '.join(f'{frames} {part}' for part, frames in sizes.items())}")
    _finish(made.notes, made.warnings, made.problems)


@app.command()
def convert(
    data: Annotated[Path, typer.Argument(help="A dataset, or a .jsonl file of results from `irdrone detect`.")],
    to: Annotated[str, typer.Option(help="coco or yolo.")],
    out: NewFolderOption,
    boxes: Annotated[bool, typer.Option("--boxes", help="Leave masks out.")] = False,
    keep_depth: Annotated[bool, typer.Option("--keep-depth", help="Do not render deep frames to 8 bits.")] = False,
    every: Annotated[int, typer.Option(metavar="N", help="Take every Nth frame of each video.")] = 1,
    split: SplitOption = None,
    class_map: ClassMapOption = None,
) -> None:
    """Copy a dataset, or detections as pre-labels, into a layout for CVAT or Label Studio."""
    from irdrone.curation.convert import convert_dataset

    mapping = parse_class_map(class_map)
    made = convert_dataset(
        data, to, out, boxes=boxes, keep_depth=keep_depth, every=every, split=split, class_map=mapping
    )
    say(f"wrote {made.images} images and {made.objects} objects to {out}")
    _finish(made.notes, (), made.problems)


@app.command()
def download(
    name: Annotated[str, typer.Argument(help="sidd or halmstad.")],
    out: Annotated[Path | None, typer.Option(help="The dataset's folder.", show_default="NAME")] = None,
) -> None:
    """Fetch a public dataset from its publisher. Run it again to resume or verify."""
    from irdrone.curation.download import download_dataset

    done = download_dataset(name, out)
    say(f"{done.folder}: all {done.files} files match their checksums; {done.fetched} are new")


@app.command()
def synth(
    out: NewFolderOption,
    frames: Annotated[int, typer.Option(help="How many, over train, val and test.")] = 200,
    seed: Annotated[int, typer.Option(help="The same seed gives the same frames.")] = 0,
) -> None:
    """Draw a synthetic COCO dataset, to try the other commands on."""
    from irdrone.curation.synth import NOTICE, write_synthetic

    say(f"wrote {frames} synthetic frames to {write_synthetic(out, frames, seed)}")
    say(NOTICE)


def _finish(notes: Sequence[str], warnings: Sequence[str], problems: Sequence[str]) -> None:
    for kind, messages in (("note", notes), ("warning", warnings), ("error", problems)):
        for message in messages:
            say(f"{kind}: {message}")
    raise typer.Exit(1 if problems else 0)
