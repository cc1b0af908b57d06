"""Choosing the places to crop: targets, anywhere, and more often what the model gets wrong."""

from collections.abc import Sequence

import numpy as np

from irdrone.core import boxes
from irdrone.datasets.records import Label
from irdrone.training.augment import Augmentation, View
from irdrone.training.data import TrainingData

_CAPACITY = 3000
_NEGATIVE_SHARE = 0.3
_SHORTEST_PX = 3.5  # No target is shrunk below this.
_BORDER_PX = 4


class Mining:
    """The latest false peaks, and how often each target has been missed, in single frames and in video.

    Attributes:
        state: arrays of fixed size, changed in place; a checkpoint saves and restores them.
    """

    def __init__(self, targets: int) -> None:
        self.state = {
            "peaks": np.zeros((_CAPACITY, 11)),
            "seen": np.zeros(1, np.int64),
            "missed": np.zeros(2 * targets),
        }

    def add_peak(self, frame: int, xyxy: np.ndarray, heat: float, look: Augmentation) -> None:
        self.state["peaks"][self.state["seen"][0] % _CAPACITY] = (frame, heat, *xyxy, *look)
        self.state["seen"] += 1

    def draw_peak(self, rng: np.random.Generator, video: bool = False) -> tuple[int, np.ndarray, Augmentation] | None:
        """The frame, box and look of the hottest of three random false peaks in video or in stills, if there is one."""
        peaks = self.state["peaks"][: self.state["seen"][0]]
        alike = np.flatnonzero(peaks[:, -1] == video)
        if not len(alike):
            return None
        few = peaks[alike[rng.integers(len(alike), size=3)]]
        frame, _, *xyxy, zoom, mirrored, inverted, turns, remembered = few[few[:, 1].argmax()].tolist()
        return (
            int(frame),
            np.array(xyxy),
            Augmentation(zoom, bool(mirrored), bool(inverted), int(turns), bool(remembered)),
        )

    def note_heat(self, targets: np.ndarray, heat: np.ndarray, video: bool = False) -> None:
        """Record the heat that the proposer gave these targets."""
        missed = self.state["missed"].reshape(2, -1)[int(video)]
        missed[targets] += 0.4 * (np.clip(1 - heat / 0.6, 0, 1) - missed[targets])

    def draw_target(self, rng: np.random.Generator, video: bool = False) -> int:
        """A target; one that is always missed comes up ten times as often as one that never is."""
        missed = self.state["missed"].reshape(2, -1)[int(video)]
        while True:
            index = int(rng.integers(len(missed)))
            if 10 * rng.random() < 1 + 9 * missed[index]:
                return index


class Sampler:
    """Draws places in the training frames, whose completed `labels` are given. It depends on the generator and the
    mining state alone."""

    def __init__(self, data: TrainingData, labels: Sequence[tuple[Label, ...]]) -> None:
        self._store, self._labels, self._first_negative = data.store, labels, data.labelled
        self._targets = [(frame, label) for frame, within in enumerate(labels) for label in within if not label.crowd]
        self.mining = Mining(len(self._targets))
        # A small set of varied scenes should not drown in a large one of few.
        self._set_ends = np.cumsum(data.set_sizes)
        self._set_odds = np.cumsum(np.sqrt(data.set_sizes))

    def _look(self, rng: np.random.Generator, video: bool) -> Augmentation:
        return Augmentation.draw(rng)

    def _target(
        self, rng: np.random.Generator, target: int, longest_px: float, video: bool = False
    ) -> tuple[int, np.ndarray, Augmentation]:
        frame, label = self._targets[target]
        xyxy, look = np.array(label.xyxy), self._look(rng, video)
        if label.loose:  # The proposer will box such a target more tightly.
            xyxy = boxes.around(boxes.centres(xyxy), boxes.sizes(xyxy) * rng.uniform(0.5, 1))
        length = float(boxes.sizes(xyxy).max())
        zoom = max(look.zoom, min(_SHORTEST_PX / length, 1))
        if length * zoom > longest_px:
            zoom = longest_px / length * rng.uniform(0.25, 1)
        return frame, xyxy, look._replace(zoom=zoom)

    def _clutter(
        self, rng: np.random.Generator, mined: bool, video: bool = False
    ) -> tuple[int, np.ndarray, Augmentation]:
        if mined and (peak := self.mining.draw_peak(rng, video)):
            return peak
        if self._first_negative < len(self._labels) and rng.random() < _NEGATIVE_SHARE:
            frame = int(rng.integers(self._first_negative, len(self._labels)))
        else:
            chosen = np.searchsorted(self._set_odds, rng.random() * self._set_odds[-1])
            frame = int(rng.integers(self._set_ends[chosen - 1] if chosen else 0, self._set_ends[chosen]))
        look = self._look(rng, video)
        centre = rng.random(2) * self._store[frame].shape[::-1]
        return frame, boxes.around(centre, rng.uniform(4, 24, 2) / look.zoom), look

    def _place(self, rng: np.random.Generator, frame: int, xyxy: np.ndarray, look: Augmentation, side: int) -> View:
        """A view that holds the box, at a random place in it, and stays in the frame where that is large enough."""
        extent = side / look.zoom
        slack = np.maximum(extent - boxes.sizes(xyxy) - 2 * _BORDER_PX / look.zoom, 0)
        corner = boxes.centres(xyxy) - extent / 2 + (rng.random(2) - 0.5) * slack
        room = np.array(self._store[frame].shape[::-1]) - extent
        x, y = np.rint(np.clip(corner, np.minimum(room, 0), np.maximum(room, 0))).tolist()
        return View(x, y, side, look)
