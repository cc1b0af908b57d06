"""The detector that every interface calls."""

from collections.abc import Iterable
from copy import copy
from pathlib import Path

import numpy as np

from irdrone.core.detections import Detections
from irdrone.core.errors import InputError, UsageError
from irdrone.inference.families import detect_levels
from irdrone.inference.runtimes import open_runtime
from irdrone.inference.stages import MOST_CALLS


class Detector:
    """Finds and outlines targets in single frames. One detector may be shared between threads.

    Args:
        model: a training run's folder, or an `.onnx`, OpenVINO `.xml` or `.safetensors` file; by default the bundled
            model.
        conf: the lowest confidence to report, 0..1; by default the model's own threshold.
        runtime: `openvino`, `onnxruntime` or `torch`; by default the fastest that can run the model.
        threads: how many threads the networks use; by default one per core.
        device: `cpu`, or `cuda` to run a model's `.safetensors` file on a GPU, in half precision.

    Attributes:
        card: the model's `ModelCard`.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        conf: float | None = None,
        runtime: str | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        if conf is not None and not 0 <= conf <= 1:
            raise UsageError(f"conf must be from 0 to 1, not {conf}")
        self.runtime = open_runtime(model, runtime, threads, device)
        self.card, self.device = self.runtime.card, device
        self.conf = self.card.threshold if conf is None else conf

    def __call__(self, frame: np.ndarray | str | Path) -> Detections:
        """Detect in an image file, or in an (H, W), RGB or RGBA array of any integer or float type."""
        pixels = _only_page(frame) if isinstance(frame, str | Path) else np.asarray(frame)
        return detect_levels(self.runtime, self.card.input_rule(pixels), self.conf)

    def batch(self, frames: Iterable[np.ndarray | str | Path]) -> list[Detections]:
        """The results of several frames, in order. On CUDA, frames of one size share passes of the networks."""
        if self.device == "cpu":
            return list(map(self, frames))
        from irdrone.inference.pool import in_order

        # Copied, since a camera may fill the same array again while its frame waits.
        return list(in_order(self, map(copy, frames), MOST_CALLS))


def _only_page(path: str | Path) -> np.ndarray:
    from irdrone.media.sources import find_sources, read_frames

    if find_sources([path]) != [Path(path)]:
        raise InputError(f"{path}: is a folder or a pattern; irdrone.detect gives a result for each file")
    frames = read_frames(path)
    first = next(frames)
    if next(frames, None) is not None:
        raise InputError(f"{path}: holds several frames; irdrone.detect gives a result for each")
    return first.pixels
