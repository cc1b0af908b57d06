"""Running an ONNX file on ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from irdrone.core.card import CARD_KEY, ModelCard
from irdrone.core.errors import InputError
from irdrone.inference.families import stages_of

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads.

import onnxruntime

onnxruntime.disable_telemetry_events()  # The switch on Windows, and where the program imported the library first.


class OnnxRuntime:
    """One session serves all stages: one that is not wanted gets the least input that it takes."""

    name = "onnxruntime"

    def __init__(self, path: Path, threads: int | None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base.
            raise InputError(f"{path}: not a readable ONNX file") from error
        self.card = ModelCard.from_json(self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY), path)
        self._stages = stages_of(self.card)
        self._idle = {name: least for stage in self._stages.values() for name, least in stage.inputs.items()}

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        names = self._stages[stage]
        return self._session.run(names.outputs, self._idle | dict(zip(names.inputs, inputs, strict=True)))
