"""Writing a network in each format and precision."""

import copy
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from irdrone.core.card import CARD_KEY, ModelCard
from irdrone.exporting.precisions import dynamically_quantised, halved, quantised
from irdrone.exporting.tracing import examples_for, quiet, save_onnx, trace
from irdrone.inference.families import stages_of
from irdrone.inference.runtimes import open_runtime
from irdrone.inference.stages import Runtime
from irdrone.inference.torch_runtime import TorchRuntime
from irdrone.models.architectures import Network

# A file's suffix is its format.
PRECISIONS = {
    ".onnx": ("fp32", "fp16", "int8", "int8-dynamic"),
    ".xml": ("fp32", "fp16", "int8"),
    ".torchscript": ("fp32", "int8-dynamic"),
}


def files_of(path: Path) -> list[Path]:
    """All that an export consists of, with `path` last."""
    return [path.with_suffix(".bin"), path] if path.suffix == ".xml" else [path]


def write(path: Path, network: Network, card: ModelCard, precision: str, patches: Iterable[np.ndarray] = ()) -> None:
    """`patches` calibrate `int8`."""
    if path.suffix == ".torchscript":
        _write_torchscript(path, network, card, precision == "int8-dynamic")
        return
    model = trace(network, card)
    if precision == "int8":
        model = quantised(model, card, patches)
    elif precision == "int8-dynamic":
        model = dynamically_quantised(model)
    elif precision == "fp16" and path.suffix == ".onnx":
        model = halved(model)
    if path.suffix == ".onnx":
        save_onnx(path, model, card)
        return
    from irdrone.inference.openvino_runtime import openvino

    converted = openvino.Core().read_model(model.SerializeToString())
    converted.set_rt_info(card.to_json(), ["framework", CARD_KEY])
    openvino.save_model(converted, path, compress_to_fp16=precision == "fp16")


def open_written(path: Path, runtime: str | None = None) -> Runtime:
    """Only for a file that `write` has just put in a private folder, because TorchScript holds pickles."""
    if path.suffix != ".torchscript":
        return open_runtime(path, runtime, None)
    extras = {CARD_KEY: b""}
    with quiet():
        network = torch.jit.load(path, _extra_files=extras)
    return TorchRuntime(network, ModelCard.from_json(extras[CARD_KEY].decode(), path))


def _write_torchscript(path: Path, network: Network, card: ModelCard, dynamic: bool) -> None:
    """Each stage becomes a method of its name. Freezing folds BatchNorm."""
    examples = {name: examples_for(stage) for name, stage in stages_of(card).items()}
    with quiet(), torch.no_grad():
        network = copy.deepcopy(network).eval()
        if dynamic:
            network = torch.ao.quantization.quantize_dynamic(network)
        traced = torch.jit.trace_module(network, examples, check_trace=False)
        frozen = torch.jit.freeze(traced, preserved_attrs=list(examples))
        torch.jit.save(frozen, path, _extra_files={CARD_KEY: card.to_json()})
