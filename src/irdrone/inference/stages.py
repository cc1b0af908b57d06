"""What a runtime is: named stages that map arrays to arrays."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from irdrone.core.card import ModelCard

MOST_CALLS = 16  # How many threads' calls a GPU joins into one batch.


class Stage(NamedTuple):
    """One network's inputs and outputs, by their names in the ONNX file.

    Attributes:
        inputs: each with the least array that it takes, which stands in while another stage of the file runs.
        bf16: whether it can do without float32.
        usual: which shapes of its first input repay a copy compiled for them. That is for stages whose copies round
            differently, since a result must not depend on what came before. Otherwise use decides.
        video: whether it runs only where a residual is known.
    """

    inputs: dict[str, np.ndarray]
    outputs: tuple[str, ...]
    bf16: bool = False
    usual: Callable[[tuple[int, ...]], bool] | None = None
    video: bool = False


class Hints(NamedTuple):
    """From a tracker: (N, 4) boxes in which its targets should be, and the lower confidence that will do there.

    With `known`, their confidences so far, a model that can is to look nowhere else.
    """

    xyxy: np.ndarray
    conf: float
    known: np.ndarray | None = None


class Runtime(Protocol):
    name: str
    card: ModelCard

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        """The outputs of one of the card's stages."""


class Recurrence:
    """Tells which input shapes keep coming, and so repay being compiled. It starts anew past `most_counted` keys."""

    def __init__(self, times: int, most_counted: int) -> None:
        self._times, self._most_counted = times, most_counted
        self._seen: Counter[Hashable] = Counter()

    def keeps_coming(self, key: Hashable) -> bool:
        """Count one call, and say whether there have been more than `times`."""
        if len(self._seen) > self._most_counted:
            self._seen.clear()
        self._seen[key] += 1
        return self._seen[key] > self._times
