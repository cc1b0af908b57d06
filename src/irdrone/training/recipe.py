"""The settings of a training run."""

import math
from dataclasses import dataclass, replace

from irdrone.core.errors import UsageError
from irdrone.core.yolo_geometry import GRANULE

DEFAULT_MINUTES = 30.0
FINE_TUNING_RATE = 2e-3
_PAPER_RATE, _PAPER_DECAY = 0.01, 5e-4


@dataclass(frozen=True)
class PaperSettings:
    """What the papers' recipes do not have in common.

    Attributes:
        epochs: the length of the schedule. A budget in minutes or steps squeezes that many epochs' schedule into it.
        batch: images per step and process.
        plain_epochs: the last epochs, which go without mosaics.
        size: the side of a training image, and the length that a frame's longer side is resized to.
    """

    epochs: int
    batch: int
    plain_epochs: int
    size: int = 640

    def __post_init__(self) -> None:
        for name in ("epochs", "batch"):
            if getattr(self, name) < 1:
                raise UsageError(f"--{name} must be at least 1, not {getattr(self, name)}")
        if self.size < 2 * GRANULE or self.size % GRANULE:
            raise UsageError(f"--size must be a multiple of {GRANULE} from {2 * GRANULE} up, not {self.size}")

    def epoch_at(self, progress: float) -> int:
        return int(progress * self.epochs + 1e-9)


PAPER_SETTINGS = {"s-drone-yolo": PaperSettings(250, 8, 10), "yolo11-au-ir": PaperSettings(100, 16, 0)}


@dataclass(frozen=True)
class Recipe:
    """How long and how fast to learn. The budget is `minutes`, `steps` or, failing both, the paper's epochs.

    Attributes:
        rate: the peak learning rate.
        validations: how many times, evenly spread, the validation frames are scored. The best result is kept.
        paper: the settings of the paper recipe, or None for the crop recipe.
    """

    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    rate: float = 5e-3
    weight_decay: float = 0.05
    validations: int = 4
    paper: PaperSettings | None = None

    def __post_init__(self) -> None:
        budgets = [budget for budget in (self.minutes, self.steps) if budget is not None]
        if len(budgets) > 1 or not (budgets or self.paper):
            raise UsageError("give a budget in minutes or in steps, not both")
        if budgets and not 0 < budgets[0] < math.inf:
            raise UsageError(f"the budget must be above zero, not {budgets[0]}")
        if not 0 < self.rate < math.inf:
            raise UsageError(f"the learning rate must be above zero, not {self.rate}")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")

    def progress(self, step: int, seconds: float) -> float:
        """The share of the budget that is spent, 0..1."""
        return min(seconds / 60 / self.minutes if self.minutes else step / (self.steps or 1), 1.0)

    def rate_at(self, progress: float) -> float:
        """The crop recipe's rate, which peaks after 2% of the budget, and from 40% on falls in a line to nothing."""
        return self.rate * min(0.05 + progress / 0.02, 1, (1 - progress) / 0.6)


def choose_recipe(
    name: str,
    family: str,
    fine_tuning: bool,
    *,
    minutes: float | None,
    steps: int | None,
    rate: float | None,
    seed: int,
    **changes: int | None,
) -> Recipe:
    """The recipe `crop` or `paper` for a family of models. `changes` are to the `PaperSettings`; None keeps one."""
    given = {setting: value for setting, value in changes.items() if value is not None}
    if name == "crop":
        if given:
            raise UsageError(f"--{next(iter(given))} belongs to --recipe paper")
        usual = FINE_TUNING_RATE if fine_tuning else Recipe.rate
        minutes = DEFAULT_MINUTES if minutes is None and steps is None else minutes
        return Recipe(minutes, steps, seed, usual if rate is None else rate)
    if name != "paper":
        raise UsageError(f"the recipe is crop or paper, not {name!r}")
    if family not in PAPER_SETTINGS:
        raise UsageError(f"{family} has no paper recipe; that is for {' and '.join(PAPER_SETTINGS)}, and their rows")
    if "epochs" in given and (minutes, steps) != (None, None):
        raise UsageError("give a budget in epochs, minutes or steps, not in several")
    paper = replace(PAPER_SETTINGS[family], **given)
    return Recipe(minutes, steps, seed, _PAPER_RATE if rate is None else rate, _PAPER_DECAY, paper.epochs, paper)
