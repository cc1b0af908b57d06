"""`irdrone train`."""

from pathlib import Path
from typing import Annotated

import typer

from irdrone.cli.options import ClassMapOption, parse_class_map


def train(
    data: Annotated[list[Path], typer.Argument(metavar="DATA...", help="Dataset folders or YOLO data.yaml files.")],
    out: Annotated[Path, typer.Option(help="The run's folder.")],
    model: Annotated[
        str,
        typer.Option(
            help="A name from `irdrone models` (random weights), bundled, a run's folder or a .safetensors file."
        ),
    ],
    teacher: Annotated[
        str | None, typer.Option(help="A trained scout. The model takes its refiner, and learns only a proposer.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Training time.", show_default="30")] = None,
    steps: Annotated[int | None, typer.Option(help="A budget in steps instead, which repeats exactly.")] = None,
    recipe: Annotated[str, typer.Option(help="crop, or paper for the papers' models as published.")] = "crop",
    epochs: Annotated[int | None, typer.Option(help="The paper recipe's budget.", show_default="the paper's")] = None,
    batch: Annotated[int | None, typer.Option(help="Its images per step.", show_default="the paper's")] = None,
    size: Annotated[int | None, typer.Option(help="Its input size.", show_default="640")] = None,
    split: Annotated[
        list[Path] | None,
        typer.Option(help="A CSV file of train, val and test parts. The Nth belongs to the Nth DATA."),
    ] = None,
    class_map: ClassMapOption = None,
    negatives: Annotated[
        list[Path] | None, typer.Option(help="Images, or a folder of them, that hold no target. May be repeated.")
    ] = None,
    credit: Annotated[
        list[str] | None, typer.Option(help="A data source and its terms, for the model card. May be repeated.")
    ] = None,
    rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    seed: int = 0,
    device: Annotated[str | None, typer.Option(help="cpu or cuda.", show_default="cuda where there is one")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
) -> None:
    """Train a model, or fine-tune one, on labelled frames."""
    from irdrone.training.run import train

    train(
        data,
        out,
        model=model,
        teacher=teacher,
        minutes=minutes,
        steps=steps,
        recipe=recipe,
        epochs=epochs,
        batch=batch,
        size=size,
        split=split or (),
        class_map=parse_class_map(class_map),
        negatives=negatives or (),
        credit=credit or (),
        rate=rate,
        seed=seed,
        device=device,
        resume=resume,
    )
