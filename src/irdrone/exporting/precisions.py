"""Lowering a traced model's precision. Boxes are always decoded in float32."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import irdrone.inference.onnx_runtime  # noqa: F401 (switches telemetry off before the quantiser loads the library)
from irdrone.core.card import ModelCard
from irdrone.exporting.families import WEIGHTED, exporter_of
from irdrone.exporting.tracing import quiet
from irdrone.inference.families import stages_of


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with float16 weights and features, and the same inputs and outputs."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    body = {node.name for node in _body(model.graph)}
    exact = [node.name for node in model.graph.node if node.name not in body]
    with quiet():
        return convert_float_to_float16(model, keep_io_types=True, node_block_list=exact)


def quantised(model: onnx.ModelProto, card: ModelCard, patches: Iterable[np.ndarray]) -> onnx.ModelProto:
    """The model in INT8, calibrated on uint8 patches."""
    from onnxruntime import quantization

    exporter, stages = exporter_of(card), stages_of(card)
    idle = {name: least for stage in stages.values() for name, least in stage.inputs.items()}
    fed = {name: feed for name, feed in exporter.feeds.items() if name in stages}
    feeds = (idle | {next(iter(stages[name].inputs)): feed(it) for name, feed in fed.items()} for it in patches)
    nodes, overrides = [], {}
    for name in fed:
        branch = [node for node in _body(model.graph) if node.name.startswith(f"{name}/")]
        nodes += branch[:-1] if exporter.float_head else branch
        stem = next(node for node in branch if node.op_type == "Conv")
        overrides[stem.input[0]] = [{"rmin": np.float32(0), "rmax": np.float32(exporter.input_top)}]

    class Feed(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    return _through_file(
        quantization.quantize_static,
        model,
        calibration_data_reader=Feed(),
        op_types_to_quantize=list(exporter.kinds),
        nodes_to_quantize=[node.name for node in nodes],
        per_channel=True,
        reduce_range=True,  # CPUs without VNNI overflow on 8-bit weights.
        activation_type=quantization.QuantType.QUInt8,
        extra_options={
            "TensorQuantOverrides": overrides,
            "OpTypesToExcludeOutputQuantization": list(exporter.unrounded),
        },
    )


def dynamically_quantised(model: onnx.ModelProto) -> onnx.ModelProto:
    """As YOLO11-AU-IR's paper deploys it: INT8 weights, and features that are scaled anew for each frame."""
    from onnxruntime import quantization

    return _through_file(quantization.quantize_dynamic, model)


def _through_file(quantise: Callable[..., None], model: onnx.ModelProto, **options: Any) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder, quiet():
        path = Path(folder) / "model.onnx"
        onnx.save(model, path)
        quantise(path, path, **options)
        return onnx.load(path)


def _body(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The convolutions and all that leads to one, which leaves out decoding."""
    needed: set[str] = set()
    nodes = []
    for node in reversed(graph.node):
        if node.op_type in WEIGHTED or needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    return nodes[::-1]
