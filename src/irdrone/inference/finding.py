"""The one path from a frame to its detections, whatever the model."""

import numpy as np

from irdrone.core.detections import Detections
from irdrone.inference import scout, yolo
from irdrone.inference.stages import Runtime


def find(runtime: Runtime, levels: np.ndarray, conf: float) -> Detections:
    """Find the targets in a frame that has been through the model's input rule."""
    return (scout if runtime.card.two_stage else yolo).detect(runtime, levels, conf)
