"""Writing a network as one ONNX file that holds its stages and the model card."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from irdrone.core.card import CARD_KEY, ModelCard
from irdrone.exporting.families import exporter_of
from irdrone.inference.families import stages_of
from irdrone.inference.stages import Stage
from irdrone.models.architectures import Network

_FREE_AXES = (
    {name: {0: "batch", 2: "height", 3: "width"} for name in ("frames", "images")}
    | {name: {0: "batch", 2: "rows", 3: "columns"} for name in ("maps", "prototypes")}
    | {name: {0: "batch", 1: "anchors"} for name in ("boxes", "scores", "coefficients")}
    | {"video": {0: "video_batch", 1: "video_height", 2: "video_width"}}
    | {"video_maps": {0: "video_batch", 2: "video_rows", 3: "video_columns"}}
)


def trace(network: Network, card: ModelCard) -> onnx.ModelProto:
    """The network in float32, for any frame size and any number of frames and windows.

    Each stage is a branch of the graph, whose inner names start with the stage's and a slash.
    """
    network = copy.deepcopy(network).cpu().eval()
    network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    exporter, branches = exporter_of(card), []
    for name, stage in stages_of(card).items():
        branch = _traced(_OneStage(network, name), stage)
        if name in exporter.feeds:
            exporter.tune(branch.graph)
        branches.append(onnx.compose.add_prefix(branch, f"{name}/", rename_inputs=False, rename_outputs=False))
    model, *others = branches
    for other in others:
        model.graph.MergeFrom(other.graph)
    del model.graph.value_info[:]
    return model


def examples_for(stage: Stage) -> tuple[torch.Tensor, ...]:
    """Inputs to trace a stage with: a batch of two."""
    return tuple(torch.from_numpy(np.ones((2, *it.shape[1:]), it.dtype)) for it in stage.inputs.values())


class _OneStage(torch.nn.Module):
    def __init__(self, network: Network, stage: str) -> None:
        super().__init__()
        self.network, self._stage = network, stage

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return getattr(self.network, self._stage)(*inputs)


def _traced(module: torch.nn.Module, stage: Stage) -> onnx.ModelProto:
    """By the TorchScript exporter, since torch.export takes ten to thirty times as long to reason about shapes."""
    file: Any = io.BytesIO()
    with quiet():
        torch.onnx.export(
            module.eval(),
            examples_for(stage),
            file,
            input_names=list(stage.inputs),
            output_names=list(stage.outputs),
            opset_version=18,
            dynamo=False,
            dynamic_axes={name: _FREE_AXES.get(name, {0: "windows"}) for name in (*stage.inputs, *stage.outputs)},
        )
    return onnx.load_from_string(file.getvalue())


def save_onnx(path: Path, model: onnx.ModelProto, card: ModelCard) -> None:
    onnx.helper.set_model_props(model, {CARD_KEY: card.to_json()})
    onnx.save(model, path)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """The exporter and the quantiser give advice that is not for our users."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
