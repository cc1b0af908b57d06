"""The training loop: steps, validations and checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from irdrone.core.console import progress as progress_bar
from irdrone.core.console import say
from irdrone.core.errors import TrainingError
from irdrone.evaluation.scores import Scores
from irdrone.training.checkpoint import CHECKPOINT_FILE, Journal, save_checkpoint
from irdrone.training.curves import SCORE_NAMES, write_curves
from irdrone.training.lessons import Lessons, Moment, prefixed
from irdrone.training.optimiser import Optimiser
from irdrone.training.recipe import Recipe
from irdrone.training.team import Team

CHECKPOINT_EVERY_S = 30.0
_STEPS_PER_POINT = 25


class Loop:
    """Trains the network of `lessons` to the recipe's budget, and leaves it with the weights that validated best.

    A step's randomness comes from the seed, the process's rank and the step's number alone.
    """

    def __init__(
        self,
        lessons: Lessons,
        optimiser: Optimiser,
        validate: Callable[[], Scores],
        recipe: Recipe,
        team: Team,
        out: Path,
    ) -> None:
        """`validate` scores the optimiser's result."""
        self._network, self._optimiser, self._validate = lessons.network, optimiser, validate
        self._recipe, self._team, self._out = recipe, team, out
        self._lessons = team.share_gradients(lessons)
        weights = self._network.state_dict()
        self._best = {name: value.clone() for name, value in weights.items()}
        self._shared = prefixed(weights=weights, best=self._best, optimiser=self._optimiser.state)
        self._own, self._validation_gap = lessons.state, lessons.validation_gap

    @torch.no_grad()
    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, value in self._shared.items():
            value.copy_(tensors[name])
        for name, value in self._own.items():
            value.copy_(tensors[name][self._team.rank])

    def run(self, journal: Journal, score_start: bool) -> None:
        """With `score_start`, the starting weights are a candidate too, so that fine-tuning cannot end up worse."""
        recipe, recent = self._recipe, []
        if score_start and not journal.validations and self._team.leads:
            self._check(journal, 0.0)
        started, saved_s = time.monotonic() - journal.seconds, journal.seconds
        self._save(journal)
        with progress_bar(1, show=self._team.leads) as report:
            while (progress := recipe.progress(journal.step, journal.seconds)) < 1:
                recent.append(self._step(journal.step, progress))
                period = int(progress * recipe.validations)
                journal.step += 1
                journal.seconds = self._team.agree(time.monotonic() - started)
                progress = recipe.progress(journal.step, journal.seconds)
                if len(recent) == _STEPS_PER_POINT or progress == 1:
                    means = {name: float(np.mean([losses[name] for losses in recent])) for name in recent[0]}
                    journal.losses.append({"step": journal.step, **means})
                    report(progress, f"step {journal.step}, loss {sum(means.values()):.3f}")
                    recent = []
                rested = journal.step - _last_validated(journal) >= self._validation_gap
                due = progress == 1 or (rested and int(progress * recipe.validations) > period)
                if due and self._team.leads:
                    self._check(journal, progress)
                if progress == 1 or journal.seconds - saved_s >= CHECKPOINT_EVERY_S:
                    self._save(journal)
                    saved_s = journal.seconds
        self._network.load_state_dict(self._best)

    def _step(self, step: int, progress: float) -> dict[str, float]:
        moment = Moment(step, progress)
        losses = self._lessons(np.random.default_rng([self._recipe.seed, self._team.rank, step]), moment)
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        norm = torch.nn.utils.clip_grad_norm_(self._network.parameters(), self._optimiser.max_norm, foreach=True)
        if not torch.isfinite(total + norm):
            kept = self._out / CHECKPOINT_FILE
            raise TrainingError(
                f"the loss is not finite at step {step}; the last good checkpoint is {kept}. "
                "Try a lower --rate, with a new --out"
            )
        self._optimiser.step(moment)
        return {name: value.item() for name, value in losses.items()}

    def _check(self, journal: Journal, progress: float) -> None:
        scores = self._validate().headline()
        journal.validations.append({"step": journal.step, "progress": progress, **scores})
        if scores["merit"] >= journal.validations[journal.best]["merit"]:
            journal.best = len(journal.validations) - 1
            for name, value in self._optimiser.result.state_dict().items():
                self._best[name].copy_(value)
        figures = ", ".join(f"{name} {scores[key]:.3f}" for key, name in SCORE_NAMES.items() if key in scores)
        say(f"{progress:.0%}, step {journal.step}: validation {figures}")
        write_curves(self._out, journal)

    def _save(self, journal: Journal) -> None:
        gathered = {name: self._team.gather(value) for name, value in self._own.items()}
        if self._team.leads:
            save_checkpoint(self._out / CHECKPOINT_FILE, journal, self._shared | gathered)


def _last_validated(journal: Journal) -> float:
    return journal.validations[-1]["step"] if journal.validations else 0
