"""Running an ONNX file on OpenVINO."""

import sys
import threading
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from irdrone.core.card import CARD_KEY, ModelCard
from irdrone.core.errors import InputError
from irdrone.inference.stages import stages_of

# OpenVINO reports its own import unless its telemetry package is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

_CALLS_BEFORE_FIXING, _MOST_FIXED, _MOST_COUNTED = 8, 6, 64


class _Stage:
    """One network. A few shapes get a copy compiled for them alone, which runs up to twice as fast.

    Those are the shapes that keep coming. In bf16 the copies round differently, and a result must not depend on what
    came before it, so there they are the smallest batches.
    """

    def __init__(self, core: Any, model: Any, config: dict[str, Any], bf16: bool) -> None:
        self._core, self._model, self._bf16 = core, model, bf16
        self._config = config if bf16 else config | {"INFERENCE_PRECISION_HINT": "f32"}
        self._fixed: dict[tuple[int, ...], Any] = {}
        self._calls: Counter[tuple[int, ...]] = Counter()

    def request_for(self, inputs: Sequence[np.ndarray]) -> Any:
        shape = inputs[0].shape
        if shape not in self._fixed and self._deserves_copy(shape):
            model = self._model.clone()
            model.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
            self._fixed[shape] = self._compiled(model)
        return self._fixed.get(shape) or self._any_shape

    def _deserves_copy(self, shape: tuple[int, ...]) -> bool:
        if self._bf16:
            return shape[0] <= _MOST_FIXED
        if len(self._calls) > _MOST_COUNTED:
            self._calls.clear()
        self._calls[shape] += 1
        return self._calls[shape] > _CALLS_BEFORE_FIXING and len(self._fixed) < _MOST_FIXED

    @cached_property
    def _any_shape(self) -> Any:
        return self._compiled(self._model)

    def _compiled(self, model: Any) -> Any:
        return self._core.compile_model(model, "CPU", self._config).create_infer_request()


class OpenVinoRuntime:
    """Each stage is compiled apart. The refiner runs in bf16 on CPUs that have it, which is OpenVINO's default."""

    name = "openvino"

    def __init__(self, path: Path, threads: int | None) -> None:
        core = openvino.Core()
        try:
            model = core.read_model(path.read_bytes())
        except RuntimeError as error:
            raise InputError(f"{path}: not a readable ONNX file") from error
        key = ["framework", CARD_KEY]
        self.card = ModelCard.from_json(model.get_rt_info(key).astype(str) if model.has_rt_info(key) else None, path)
        # Pinning would crowd several detectors onto the same cores.
        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads or 0, "ENABLE_CPU_PINNING": False}
        self._stages: dict[str, _Stage] = {}
        for name, stage in stages_of(self.card).items():
            results = [model.output(output).get_node() for output in stage.outputs]
            part = openvino.Model(results, [model.input(source).get_node() for source in stage.inputs])
            self._stages[name] = _Stage(core, part, config, stage.bf16)
        self._lock = threading.Lock()

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        with self._lock:
            return self._stages[stage].request_for(inputs).infer(inputs, share_inputs=True).to_tuple()
