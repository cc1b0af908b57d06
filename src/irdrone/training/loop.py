"""The training loop: steps, validations and checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from irdrone.core.console import progress as progress_bar
from irdrone.core.console import say
from irdrone.core.errors import InputError, TrainingError
from irdrone.evaluation.scores import Scores
from irdrone.models.weights import migrated
from irdrone.training.checkpoint import CHECKPOINT_FILE, RunState, save_checkpoint
from irdrone.training.curves import SCORE_NAMES, write_curves
from irdrone.training.distributed import DistributedContext
from irdrone.training.optimisers import Optimiser
from irdrone.training.recipe import Recipe
from irdrone.training.task import Progress, Task, prefixed

CHECKPOINT_EVERY_S = 30.0
_STEPS_PER_POINT = 25


class Loop:
    """Trains the network of `task` to the recipe's budget, and leaves it with the weights that validated best.

    A step's randomness comes from the seed, the process's rank and the step's number alone.
    """

    def __init__(
        self,
        task: Task,
        optimiser: Optimiser,
        validate: Callable[[], Scores],
        recipe: Recipe,
        context: DistributedContext,
        out: Path,
    ) -> None:
        """`validate` scores the optimiser's result."""
        self._network, self._optimiser, self._validate = task.network, optimiser, validate
        self._recipe, self._context, self._out = recipe, context, out
        self._task = context.share_gradients(task)
        weights = self._network.state_dict()
        self._best = {name: value.clone() for name, value in weights.items()}
        self._shared = prefixed(weights=weights, best=self._best, optimiser=self._optimiser.state)
        self._own, self._validation_gap = task.state, task.validation_gap

    @torch.no_grad()
    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, value in self._shared.items():
            value.copy_(_restored(tensors, name, value.shape))
        for name, value in self._own.items():
            value.copy_(_restored(tensors, name, torch.Size([self._context.size, *value.shape]))[self._context.rank])

    def run(self, state: RunState, score_start: bool) -> None:
        """With `score_start`, the starting weights are a candidate too, so that fine-tuning cannot end up worse."""
        recipe, recent = self._recipe, []
        if score_start and not state.validations and self._context.is_main:
            self._check(state, 0.0)
        started, saved_s = time.monotonic() - state.seconds, state.seconds
        self._save(state)
        with progress_bar(1, show=self._context.is_main) as report:
            while (progress := recipe.progress(state.step, state.seconds)) < 1:
                recent.append(self._step(state.step, progress))
                period = int(progress * recipe.validations)
                state.step += 1
                state.seconds = self._context.agree(time.monotonic() - started)
                progress = recipe.progress(state.step, state.seconds)
                if len(recent) == _STEPS_PER_POINT or progress == 1:
                    means = {name: float(np.mean([losses[name] for losses in recent])) for name in recent[0]}
                    state.losses.append({"step": state.step, **means})
                    report(progress, f"step {state.step}, loss {sum(means.values()):.3f}")
                    recent = []
                rested = state.step - _last_validated(state) >= self._validation_gap
                due = progress == 1 or (rested and int(progress * recipe.validations) > period)
                if due and self._context.is_main:
                    self._check(state, progress)
                if progress == 1 or state.seconds - saved_s >= CHECKPOINT_EVERY_S:
                    self._save(state)
                    saved_s = state.seconds
        self._network.load_state_dict(self._best)

    def _step(self, step: int, share: float) -> dict[str, float]:
        progress = Progress(step, share)
        losses = self._task(np.random.default_rng([self._recipe.seed, self._context.rank, step]), progress)
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        norm = torch.nn.utils.clip_grad_norm_(self._network.parameters(), self._optimiser.max_norm, foreach=True)
        if not torch.isfinite(total + norm):
            kept = self._out / CHECKPOINT_FILE
            raise TrainingError(
                f"the loss is not finite at step {step}; the last good checkpoint is {kept}. "
                "Try a lower --rate, with a new --out"
            )
        self._optimiser.step(progress)
        return {name: value.item() for name, value in losses.items()}

    def _check(self, state: RunState, progress: float) -> None:
        scores = self._validate().headline()
        state.validations.append({"step": state.step, "progress": progress, **scores})
        if scores["merit"] >= state.validations[state.best]["merit"]:
            state.best = len(state.validations) - 1
            for name, value in self._optimiser.result.state_dict().items():
                self._best[name].copy_(value)
        figures = ", ".join(f"{name} {scores[key]:.3f}" for key, name in SCORE_NAMES.items() if key in scores)
        say(f"{progress:.0%}, step {state.step}: validation {figures}")
        write_curves(self._out, state)

    def _save(self, state: RunState) -> None:
        gathered = {name: self._context.gather(value) for name, value in self._own.items()}
        if self._context.is_main:
            save_checkpoint(self._out / CHECKPOINT_FILE, state, self._shared | gathered)


def _restored(tensors: dict[str, Tensor], name: str, shape: torch.Size) -> Tensor:
    if (stored := migrated(tensors, name, shape)) is None:
        raise InputError(f"the checkpoint is damaged: it lacks {name}")
    return stored


def _last_validated(state: RunState) -> float:
    return state.validations[-1]["step"] if state.validations else 0
