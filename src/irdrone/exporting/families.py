"""What tracing and INT8 have to know of each family of models."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import onnx

from irdrone.core.card import ModelCard
from irdrone.core.scout_geometry import with_margin
from irdrone.core.yolo_geometry import as_batch
from irdrone.exporting.calibration import as_if_moving
from irdrone.inference.families import family_of
from irdrone.models.scout import LEVELS_PER_UNIT

WEIGHTED = ("Conv", "ConvTranspose")


class Exporter(NamedTuple):
    """How a family is exported.

    Attributes:
        part: what INT8 applies to, as a model card names it.
        feeds: for each stage that is quantised, its input for an (H, W) uint8 patch.
        input_top: the greatest value that reaches such a stage's first convolution.
        kinds: the operators that are quantised.
        unrounded: those of them whose outputs stay in float.
        float_head: whether a stage's last convolution stays in float.
        tune: rewrites such a stage's graph to run faster.
    """

    part: str
    feeds: dict[str, Callable[[np.ndarray], np.ndarray]]
    input_top: float
    kinds: tuple[str, ...]
    unrounded: tuple[str, ...] = ()
    float_head: bool = False
    tune: Callable[[onnx.GraphProto], None] = lambda graph: None


def exporter_of(card: ModelCard) -> Exporter:
    return _EXPORTERS[family_of(card).NAME]


def _as_video(patch: np.ndarray) -> np.ndarray:
    return with_margin(cv2.merge([patch, as_if_moving(patch)]))


def _fold_stem(graph: onnx.GraphProto) -> None:
    """Rewrite the 8×8 stem as an 8×2 over runs of four pixels. The sums are the same, but INT8 kernels take input
    channels four at a time and last, so they can then read the frame as it lies in memory."""
    stem, make = next(node for node in graph.node if node.op_type == "Conv"), onnx.helper.make_node
    filters = next(tensor for tensor in graph.initializer if tensor.name == stem.input[1])
    count, channels = filters.dims[:2]
    folded = onnx.numpy_helper.to_array(filters).reshape(count, channels, 8, 2, 4).transpose(0, 4, 1, 2, 3)
    filters.CopyFrom(onnx.numpy_helper.from_array(folded.reshape(count, -1, 8, 2), filters.name))
    del stem.attribute[:]
    stem.attribute.append(onnx.helper.make_attribute("strides", [4, 1]))
    stem.input[0], source = "channels", graph.input[0].name
    front = [make("Squeeze", [source, "channel_axis"], ["rows"], "rows")] if channels == 1 else []
    front += [
        make("Reshape", ["rows" if front else source, "runs_shape"], ["runs"], "runs"),
        make("Cast", ["runs"], ["floats"], "floats", to=onnx.TensorProto.FLOAT),
        make("Div", ["floats", "levels_per_unit"], ["units"], "units"),
        make("Transpose", ["units"], ["channels"], "channels", perm=[0, 3, 1, 2]),
    ]
    nodes = [*front, *graph.node[list(graph.node).index(stem) :]]
    del graph.node[:]
    graph.node.extend(nodes)
    constants = {"runs_shape": np.array([0, 0, -1, 4 * channels]), "levels_per_unit": np.float32(LEVELS_PER_UNIT)}
    constants |= {"channel_axis": np.array([1])} if channels == 1 else {}
    graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(it), name) for name, it in constants.items())


_EXPORTERS = {
    # The refiner is left out, as its boxes would loosen.
    "scout": Exporter(
        "proposer",
        {"propose": with_margin, "propose_video": _as_video},
        255 / LEVELS_PER_UNIT,
        ("Conv", "Relu", "Add", "Resize", "Transpose"),
        float_head=True,
        tune=_fold_stem,
    ),
    "yolo": Exporter("network", {"predict": as_batch}, 1, WEIGHTED, WEIGHTED),
}
