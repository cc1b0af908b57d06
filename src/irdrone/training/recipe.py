"""The settings of a training run."""

import math
from dataclasses import dataclass

from irdrone.core.errors import UsageError

DEFAULT_MINUTES = 30.0
FINE_TUNING_RATE = 2e-3


@dataclass(frozen=True)
class Recipe:
    """How long and how fast to learn. The budget is either `minutes` or `steps`.

    Attributes:
        rate: the peak learning rate, reached after 2% of the budget; from 40% on it falls in a line to nothing.
        validations: how many times, evenly spread, the validation frames are scored. The best result is kept.
    """

    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    rate: float = 5e-3
    weight_decay: float = 0.05
    validations: int = 4

    def __post_init__(self) -> None:
        budgets = [budget for budget in (self.minutes, self.steps) if budget is not None]
        if len(budgets) != 1:
            raise UsageError("give a budget in minutes or in steps, not both")
        if not 0 < budgets[0] < math.inf:
            raise UsageError(f"the budget must be above zero, not {budgets[0]}")
        if not 0 < self.rate < math.inf:
            raise UsageError(f"the learning rate must be above zero, not {self.rate}")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")

    def progress(self, step: int, seconds: float) -> float:
        """The share of the budget that is spent, 0..1."""
        return min(seconds / 60 / self.minutes if self.minutes else step / (self.steps or 1), 1.0)

    def rate_at(self, progress: float) -> float:
        return self.rate * min(0.05 + progress / 0.02, 1, (1 - progress) / 0.6)
