"""Writing a network as one ONNX file that holds both stages and the model card."""

import contextlib
import copy
import io
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
import torch

import irdrone.inference.onnx_runtime  # noqa: F401 (switches telemetry off before the quantiser loads the library)
from irdrone.core.card import CARD_KEY, ModelCard
from irdrone.core.scout_geometry import WINDOW, with_margin
from irdrone.inference.stages import IDLE_INPUTS, STAGES
from irdrone.models.scout import Scout


def trace(network: Scout) -> onnx.ModelProto:
    """The network in float32, for any frame size and any number of windows."""
    network = copy.deepcopy(network).cpu().eval()
    network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    frames = torch.from_numpy(with_margin(np.zeros((64, 96), np.uint8))).repeat(2, 1, 1, 1)
    free = torch.export.Dim.DYNAMIC
    with _quiet():
        program = torch.onnx.export(
            network,
            (frames, torch.zeros(3, 1, WINDOW, WINDOW), torch.ones(3, 1)),
            input_names=[name for stage in STAGES.values() for name in stage.inputs],
            output_names=[name for stage in STAGES.values() for name in stage.outputs],
            dynamic_shapes=({0: free, 2: free, 3: free}, {0: free}, {0: free}),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces, and so the paths of the machine that ran it.
    graph = model.graph
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del item.metadata_props[:]
    return model


def quantise_proposer(model: onnx.ModelProto, frames: Iterable[np.ndarray]) -> onnx.ModelProto:
    """The model with an INT8 proposer, calibrated on uint8 frames. An INT8 refiner would loosen the boxes."""
    from onnxruntime import quantization

    class Feed(quantization.CalibrationDataReader):
        inputs = (IDLE_INPUTS | {"frames": with_margin(frame)} for frame in frames)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.inputs, None)

    reached, nodes = {"frames"}, []
    for node in model.graph.node:
        if reached.intersection(node.input):
            reached.update(node.output)
            nodes.append(node)
    stem_input = next(node for node in nodes if node.op_type == "Conv").input[0]
    with tempfile.TemporaryDirectory() as folder, _quiet():
        path = Path(folder) / "model.onnx"
        onnx.save(model, path)
        quantization.quantize_static(
            path,
            path,
            Feed(),
            op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
            nodes_to_quantize=[node.name for node in nodes if "maps" not in node.output],
            per_channel=True,
            reduce_range=True,  # CPUs without VNNI overflow on 8-bit weights.
            activation_type=quantization.QuantType.QUInt8,
            extra_options={
                "TensorQuantOverrides": {stem_input: [{"rmin": np.float32(0), "rmax": np.float32(255 / 32)}]}
            },
        )
        return onnx.load(path)


def save_onnx(path: Path, model: onnx.ModelProto, card: ModelCard) -> None:
    onnx.helper.set_model_props(model, {CARD_KEY: card.to_json()})
    onnx.save(model, path)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantiser give advice that is not for our users."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)
