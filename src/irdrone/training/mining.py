"""What the model gets wrong, remembered so that it is shown more often."""

import numpy as np

from irdrone.training.augment import Look

_CAPACITY = 3000


class Mining:
    """The latest false peaks, and how often each target has been missed.

    Attributes:
        state: arrays of fixed size, changed in place; a checkpoint saves and restores them.
    """

    def __init__(self, targets: int) -> None:
        self.state = {"peaks": np.zeros((_CAPACITY, 9)), "seen": np.zeros(1, np.int64), "missed": np.zeros(targets)}

    def add_peak(self, frame: int, xyxy: np.ndarray, heat: float, look: Look) -> None:
        self.state["peaks"][self.state["seen"][0] % _CAPACITY] = (frame, heat, *xyxy, *look)
        self.state["seen"] += 1

    def draw_peak(self, rng: np.random.Generator) -> tuple[int, np.ndarray, Look] | None:
        """The frame, box and look of the hottest of three random false peaks, or None before the first is found."""
        held = min(int(self.state["seen"][0]), _CAPACITY)
        if not held:
            return None
        few = self.state["peaks"][rng.integers(held, size=3)]
        frame, _, *xyxy, zoom, mirrored, inverted = few[few[:, 1].argmax()].tolist()
        return int(frame), np.array(xyxy), Look(zoom, bool(mirrored), bool(inverted))

    def note_heat(self, targets: np.ndarray, heat: np.ndarray) -> None:
        """Record the heat that the proposer gave these targets."""
        missed = self.state["missed"]
        missed[targets] += 0.4 * (np.clip(1 - heat / 0.6, 0, 1) - missed[targets])

    def draw_target(self, rng: np.random.Generator) -> int:
        """A target; one that is always missed comes up ten times as often as one that never is."""
        missed = self.state["missed"]
        while True:
            index = int(rng.integers(len(missed)))
            if 10 * rng.random() < 1 + 9 * missed[index]:
                return index
