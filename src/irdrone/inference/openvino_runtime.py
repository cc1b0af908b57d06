"""Running an ONNX file, or OpenVINO's own pair of files, on OpenVINO."""

import sys
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from irdrone.core.card import CARD_KEY, ModelCard
from irdrone.core.errors import InputError
from irdrone.inference.families import stages_of
from irdrone.inference.stages import Recurrence, Stage

# OpenVINO reports its own import unless its telemetry package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_CALLS_BEFORE_FIXING, _MOST_FIXED, _MOST_COUNTED = 8, 6, 64


def read_model(core: openvino.Core, path: Path) -> openvino.Model:
    """From bytes, because given a path OpenVINO would try every format that it knows."""
    own = path.suffix.lower() == ".xml"
    if own and not path.with_suffix(".bin").is_file():
        raise InputError(f"{path}: its weights, {path.stem}.bin, are not beside it")
    try:
        return core.read_model(path.read_bytes(), path.with_suffix(".bin").read_bytes() if own else b"")
    except RuntimeError as error:
        raise InputError(f"{path}: not a readable {'OpenVINO' if own else 'ONNX'} file") from error


class OpenVinoRuntime:
    """Each stage is compiled apart. The refiner runs in bf16 on CPUs that have it, which is OpenVINO's default."""

    name = "openvino"

    def __init__(self, path: Path, threads: int | None) -> None:
        core = openvino.Core()
        model = read_model(core, path)
        key = ["framework", CARD_KEY]
        self.card = ModelCard.from_json(model.get_rt_info(key).astype(str) if model.has_rt_info(key) else None, path)
        # Pinning would crowd several detectors onto the same cores.
        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads or 0, "ENABLE_CPU_PINNING": False}
        self._stages: dict[str, CompiledStage] = {}
        for name, stage in stages_of(self.card).items():
            results = [model.output(output).get_node() for output in stage.outputs]
            part = openvino.Model(results, [model.input(source).get_node() for source in stage.inputs])
            self._stages[name] = CompiledStage(core, part, config, stage)

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        return self._stages[stage].run(inputs)


class CompiledStage:
    """One network, for any thread. A few shapes get a copy compiled for them alone, which runs up to twice as fast.

    Those are the stage's usual shapes or, where it names none, those that keep coming.
    """

    def __init__(self, core: Any, model: Any, config: dict[str, Any], stage: Stage) -> None:
        self._core, self._model, self._usual = core, model, stage.usual
        self._config = config if stage.bf16 else config | {"INFERENCE_PRECISION_HINT": "f32"}
        self._fixed: dict[tuple[int, ...], _FixedRequest] = {}
        self._calls = Recurrence(_CALLS_BEFORE_FIXING, _MOST_COUNTED)
        self._lock = threading.Lock()

    def run(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        shape = inputs[0].shape
        with self._lock:
            if shape not in self._fixed and self._deserves_copy(shape):
                model = self._model.clone()
                model.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
                self._fixed[shape] = _FixedRequest(self._compiled(model))
            if shape in self._fixed:
                return self._fixed[shape].run(inputs)
            return self._any_shape.infer(inputs, share_inputs=True).to_tuple()

    def _deserves_copy(self, shape: tuple[int, ...]) -> bool:
        if self._usual:
            return self._usual(shape)
        return self._calls.keeps_coming(shape) and len(self._fixed) < _MOST_FIXED

    @cached_property
    def _any_shape(self) -> Any:
        return self._compiled(self._model)

    def _compiled(self, model: Any) -> Any:
        return self._core.compile_model(model, "CPU", self._config).create_infer_request()


class _FixedRequest:
    """Works on the request's own memory, as wrapping each array anew takes as long as a small network does."""

    def __init__(self, request: Any) -> None:
        self._request = request
        self._inputs = [tensor.data for tensor in request.input_tensors]
        self._outputs = [tensor.data for tensor in request.output_tensors]

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        for memory, array in zip(self._inputs, inputs, strict=True):
            memory[...] = array
        self._request.infer(share_outputs=True)
        return [memory.copy() for memory in self._outputs]
