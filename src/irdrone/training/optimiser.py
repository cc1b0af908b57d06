"""Muon for the hidden layers and AdamW for the rest."""

import torch
from torch import Tensor, nn


class Optimiser:
    """Updates a network's parameters. Layers named `*_in` and `*_out`, biases and norms take AdamW.

    torch's own Muon takes no convolutions, and works in bf16, which most CPUs only emulate.

    Attributes:
        state: tensors that are changed in place; a checkpoint saves and restores them.
    """

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self._weight_decay = weight_decay
        self._hidden: dict[str, nn.Parameter] = {}
        plain: dict[str, nn.Parameter] = {}
        for name, parameter in network.named_parameters():
            hidden = parameter.ndim > 1 and not name.endswith(("_in.weight", "_out.weight"))
            (self._hidden if hidden else plain)[name] = parameter
        self.state = {f"{name}.momentum": torch.zeros_like(parameter) for name, parameter in self._hidden.items()}
        self._adam = torch.optim.AdamW(plain.values(), betas=(0.9, 0.99), weight_decay=0, fused=True)
        for name, parameter in plain.items():
            moments = {"exp_avg": torch.zeros_like(parameter), "exp_avg_sq": torch.zeros_like(parameter)}
            self._adam.state[parameter] = {"step": torch.zeros((), device=parameter.device), **moments}
            self.state |= {f"{name}.{key}": value for key, value in self._adam.state[parameter].items()}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply and clear the gradients."""
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()
        for name, parameter in self._hidden.items():
            assert parameter.grad is not None
            momentum = self.state[f"{name}.momentum"].lerp_(parameter.grad, 0.05)
            update = orthogonalise(parameter.grad.lerp_(momentum, 0.95).flatten(1))
            # This scale gives the update the size of AdamW's, so that one rate serves both.
            size = 0.2 * max(update.shape) ** 0.5
            parameter.mul_(1 - rate * self._weight_decay).sub_(update.reshape(parameter.shape), alpha=rate * size)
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
