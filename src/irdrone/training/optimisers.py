"""The crop recipe's optimiser and the papers'."""

import copy
import math
from typing import Protocol

import torch
from torch import Tensor, nn

from irdrone.models.architectures import Network
from irdrone.training.recipe import Recipe
from irdrone.training.task import Progress, prefixed

_NOMINAL_BATCH = 64
_MOMENTUM, _FIRST_MOMENTUM = 0.937, 0.8
_FIRST_BIAS_RATE = 0.1
_LAST_FACTOR = 0.01
_WARM_EPOCHS, _WARM_STEPS = 3, 100
_MAX_NORM = 10.0


class Optimiser(Protocol):
    """Updates a network's parameters.

    Attributes:
        state: tensors that are changed in place; a checkpoint saves and restores them.
        max_norm: what the norm of a step's gradients is to be clipped to.
        result: the network to validate and keep.
    """

    state: dict[str, Tensor]
    max_norm: float
    result: Network

    def step(self, progress: Progress) -> None:
        """Apply and clear the gradients."""


class Muon:
    """The crop recipe's optimiser, for hidden layers. Layers named `*_in` and `*_out`, biases and norms take AdamW.

    torch's own Muon takes no convolutions, and works in bf16, which most CPUs only emulate.

    Args:
        block: layers with more filters and inputs than this are orthogonalised that many filters at a time, since the
            cost grows with the cube of the shorter side.
    """

    max_norm = 20.0

    def __init__(self, network: Network, recipe: Recipe, block: int = 512) -> None:
        self.result, self._recipe, self._block = network, recipe, block
        self._hidden: dict[str, nn.Parameter] = {}
        plain: dict[str, nn.Parameter] = {}
        for name, parameter in network.named_parameters():
            if not parameter.requires_grad:
                continue
            hidden = parameter.ndim > 1 and not name.endswith(("_in.weight", "_out.weight"))
            (self._hidden if hidden else plain)[name] = parameter
        self.state = {f"{name}.momentum": torch.zeros_like(parameter) for name, parameter in self._hidden.items()}
        self._adam = torch.optim.AdamW(plain.values(), betas=(0.9, 0.99), weight_decay=0, fused=True)
        for name, parameter in plain.items():
            moments = {"exp_avg": torch.zeros_like(parameter), "exp_avg_sq": torch.zeros_like(parameter)}
            self._adam.state[parameter] = {"step": torch.zeros((), device=parameter.device), **moments}
            self.state |= {f"{name}.{key}": value for key, value in self._adam.state[parameter].items()}

    @torch.no_grad()
    def step(self, progress: Progress) -> None:
        rate = self._recipe.rate_at(progress.share)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()
        for name, parameter in self._hidden.items():
            assert parameter.grad is not None
            momentum = self.state[f"{name}.momentum"].lerp_(parameter.grad, 0.05)
            matrix = parameter.grad.lerp_(momentum, 0.95).flatten(1)
            blocks = matrix.split(self._block) if min(matrix.shape) > self._block else (matrix,)
            update = torch.cat([orthogonalise(block) for block in blocks])
            # This scale gives the update the size of AdamW's, so that one rate serves both.
            size = 0.2 * max(blocks[0].shape) ** 0.5
            parameter.mul_(1 - rate * self._recipe.weight_decay)
            parameter.sub_(update.reshape(parameter.shape), alpha=rate * size)
            parameter.grad = None


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by five Newton-Schulz steps taken on the small Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    identity = torch.eye(len(matrix), device=matrix.device)
    # Rounding can leave an eigenvalue just below zero, which the steps would blow up.
    gram, product = torch.addmm(identity, matrix, matrix.T, beta=1e-6), identity
    for _ in range(5):
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315).add_(identity, alpha=3.4445)
        gram, product = factor @ gram @ factor, factor @ product
    return product @ matrix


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

    def schedule(self, progress: Progress) -> tuple[float, float, float, int]:
        """The rate, the biases' rate, the momentum, and how many steps make an update."""
        epochs = self._paper.epochs
        rate = self._recipe.rate * (1 - (1 - _LAST_FACTOR) * self._paper.epoch_at(progress.share) / epochs)
        warmth = min(progress.share * epochs / _WARM_EPOCHS, progress.step / _WARM_STEPS, 1)

        def warming(first: float, last: float) -> float:
            return first + (last - first) * warmth

        steps = max(round(warming(1, _NOMINAL_BATCH / self._batch)), 1)
        return warming(0, rate), warming(_FIRST_BIAS_RATE, rate), warming(_FIRST_MOMENTUM, _MOMENTUM), steps

    @torch.no_grad()
    def step(self, progress: Progress) -> None:
        for name, parameter in self._parameters.items():
            assert parameter.grad is not None
            self._sums[name].add_(parameter.grad, alpha=self._batch)  # The losses are per image.
            parameter.grad = None
        rate, bias_rate, momentum, steps = self.schedule(progress)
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
