"""The papers' optimisation: SGD with warm-up and accumulation, and a moving average of the weights."""

import copy
import math

import torch

from irdrone.models.architectures import Network
from irdrone.training.lessons import Moment, prefixed
from irdrone.training.recipe import Recipe

_NOMINAL_BATCH = 64
_MOMENTUM, _FIRST_MOMENTUM = 0.937, 0.8
_FIRST_BIAS_RATE = 0.1
_LAST_FACTOR = 0.01
_WARM_EPOCHS, _WARM_STEPS = 3, 100
_MAX_NORM = 10.0


class Sgd:
    """Nesterov SGD on the summed gradients of about 64 images. `result` is the moving average; see `Optimiser`."""

    max_norm = math.inf  # The sum is clipped, not each step's share of it.

    def __init__(self, network: Network, recipe: Recipe, processes: int) -> None:
        assert recipe.paper is not None
        self._recipe, self._paper, self._batch = recipe, recipe.paper, recipe.paper.batch * processes
        self._parameters = {name: it for name, it in network.named_parameters() if it.requires_grad}
        self._sums = {name: torch.zeros_like(it) for name, it in self._parameters.items()}
        self._momenta = {name: torch.zeros_like(it) for name, it in self._parameters.items()}
        self._counts = {"waiting": torch.zeros((), dtype=torch.int64), "updates": torch.zeros((), dtype=torch.int64)}
        self.result = copy.deepcopy(network).requires_grad_(False)
        self._latest, self._average = network.state_dict(), self.result.state_dict()
        self.state = prefixed(sum=self._sums, momentum=self._momenta, count=self._counts, average=self._average)

    def schedule(self, moment: Moment) -> tuple[float, float, float, int]:
        """The rate, the biases' rate, the momentum, and how many steps make an update."""
        epochs = self._paper.epochs
        rate = self._recipe.rate * (1 - (1 - _LAST_FACTOR) * self._paper.epoch_at(moment.progress) / epochs)
        warmth = min(moment.progress * epochs / _WARM_EPOCHS, moment.step / _WARM_STEPS, 1)

        def warming(first: float, last: float) -> float:
            return first + (last - first) * warmth

        steps = max(round(warming(1, _NOMINAL_BATCH / self._batch)), 1)
        return warming(0, rate), warming(_FIRST_BIAS_RATE, rate), warming(_FIRST_MOMENTUM, _MOMENTUM), steps

    @torch.no_grad()
    def step(self, moment: Moment) -> None:
        for name, parameter in self._parameters.items():
            assert parameter.grad is not None
            self._sums[name].add_(parameter.grad, alpha=self._batch)  # The losses are per image.
            parameter.grad = None
        rate, bias_rate, momentum, steps = self.schedule(moment)
        if self._counts["waiting"].add_(1) < steps:
            return
        self._counts["waiting"].zero_()

        clip = (_MAX_NORM / (torch.nn.utils.get_total_norm(self._sums.values()) + 1e-6)).clamp(max=1)
        decay = self._recipe.weight_decay * self._batch * max(round(_NOMINAL_BATCH / self._batch), 1) / _NOMINAL_BATCH
        for name, parameter in self._parameters.items():
            gradient = self._sums[name].mul_(clip)
            if parameter.ndim > 1:
                gradient.add_(parameter, alpha=decay)
            gradient.add_(self._momenta[name].mul_(momentum).add_(gradient), alpha=momentum)
            parameter.sub_(gradient, alpha=bias_rate if name.endswith("bias") else rate)
            gradient.zero_()

        kept = 0.9999 * (1 - math.exp(-int(self._counts["updates"].add_(1)) / 2000))
        for name, value in self._average.items():
            if value.is_floating_point():
                value.lerp_(self._latest[name], 1 - kept)
