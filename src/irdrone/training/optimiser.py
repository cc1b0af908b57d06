"""Muon for the hidden layers and AdamW for the rest."""

from typing import Protocol

import torch
from torch import Tensor, nn

from irdrone.models.architectures import Network
from irdrone.training.lessons import Moment
from irdrone.training.recipe import Recipe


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

    def step(self, moment: Moment) -> None:
        """Apply and clear the gradients."""


class Muon:
    """The crop recipe's optimiser. Layers named `*_in` and `*_out`, biases and norms take AdamW.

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
    def step(self, moment: Moment) -> None:
        rate = self._recipe.rate_at(moment.progress)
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
