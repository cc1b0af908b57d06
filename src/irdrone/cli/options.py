"""Options that several verbs share."""

from pathlib import Path
from typing import Annotated

import typer

from irdrone.core.errors import UsageError

ModelOption = Annotated[
    str | None,
    typer.Option(help="A training run's folder, or an .onnx, .xml or .safetensors file.", show_default="bundled"),
]
RuntimeOption = Annotated[str | None, typer.Option(help="openvino, onnxruntime or torch.", show_default="the fastest")]
ConfOption = Annotated[float | None, typer.Option(help="The lowest confidence, 0 to 1.", show_default="the model's")]
ThreadsOption = Annotated[int | None, typer.Option(help="Threads for the networks.", show_default="one per core")]
DeviceOption = Annotated[str, typer.Option(help="cpu, or cuda to run on a GPU with torch.")]
AlertConfOption = Annotated[
    float | None, typer.Option(help="How sure a track must be to raise its alert, 0 to 1.", show_default="0.9")
]
MotionOption = Annotated[bool, typer.Option(help="Show the model how each frame differs from the remembered scene.")]
FpsOption = Annotated[
    float | None, typer.Option(help="The frame rate of clips that are folders of images.", show_default="25")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SplitOption = Annotated[Path | None, typer.Option(help="A CSV file that puts images or clips in train, val and test.")]
ClassMapOption = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Rename or merge a class; OLD= makes it background. May be repeated."),
]


def parse_class_map(pairs: list[str] | None) -> dict[str, str | None]:
    mapping: dict[str, str | None] = {}
    for pair in pairs or ():
        old, equals, new = (part.strip() for part in pair.partition("="))
        if not (old and equals):
            raise UsageError(f"--class-map takes OLD=NEW, not {pair!r}")
        if old in mapping:
            raise UsageError(f"--class-map names {old!r} twice")
        mapping[old] = new or None
    return mapping
