"""The one path from a frame to its detections. Each family of models is a module that has `Family`'s names."""

from typing import Protocol

import numpy as np

from irdrone.core.card import ModelCard
from irdrone.core.detections import Detections
from irdrone.inference.families import scout, yolo
from irdrone.inference.stages import Hints, Runtime, Stage


class Family(Protocol):
    """`NAME` finds the family's exporter and trainer, and `CHANNELS` is the card's for a model that is trained now."""

    NAME: str
    CHANNELS: int

    def stages(self, card: ModelCard) -> dict[str, Stage]:
        """A model's stages. Each is named after the method of its network that computes it."""

    def detect(
        self,
        runtime: Runtime,
        levels: np.ndarray,
        conf: float,
        residual: np.ndarray | None,
        hints: Hints | None,
    ) -> Detections:
        """See the function `detect_levels`."""


def family_of(card: ModelCard) -> Family:
    return scout if card.architecture in scout.ARCHITECTURES else yolo


def stages_of(card: ModelCard) -> dict[str, Stage]:
    return family_of(card).stages(card)


def detect_levels(
    runtime: Runtime,
    levels: np.ndarray,
    conf: float,
    residual: np.ndarray | None = None,
    hints: Hints | None = None,
) -> Detections:
    """Find the targets in a frame that has been through the model's input rule.

    Args:
        residual: from the camera's `SceneMemory`. A model with one channel ignores it.
        hints: from the camera's tracker. Detections of the lower confidence may then come from anywhere.
    """
    card = runtime.card
    return family_of(card).detect(runtime, levels, conf, residual if card.channels > 1 else None, hints)
