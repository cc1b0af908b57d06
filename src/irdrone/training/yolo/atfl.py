"""YOLO11-AU-IR's adaptive threshold focal loss, as weights on the class cross-entropy."""

import torch
from torch import Tensor

_MARGIN = 1e-6
_MAX_EXPONENT = 2.0


def released_weights(logits: Tensor, wanted: Tensor) -> Tensor:
    """The form behind the published results: about 1 where the answer is right, and large for a confident mistake."""
    right = _rightness(logits, wanted)
    return _weights(right, -right.detach().mean().log(), -right.log())


class Smoothed:
    """The form in the paper's text, whose exponents follow the positives' mean probability from epoch to epoch.

    Attributes:
        state: tensors that are changed in place; a checkpoint saves and restores them.
    """

    def __init__(self, device: torch.device | str = "cpu") -> None:
        starts = {"mean": 0.5, "sum": 0.0, "count": 0.0}
        self.state = {name: torch.tensor(value, dtype=torch.float64, device=device) for name, value in starts.items()}

    def __call__(self, logits: Tensor, wanted: Tensor) -> Tensor:
        positives = logits.detach()[wanted > 0].float().sigmoid()
        self.state["sum"] += positives.sum()
        self.state["count"] += len(positives)
        # Positives start near a probability of 0.001, and an exponent of 7 would erase the background's loss.
        exponent = (-self.state["mean"].log()).clamp(max=_MAX_EXPONENT).float()
        return _weights(_rightness(logits, wanted), exponent, exponent)

    def end_epoch(self) -> None:
        if self.state["count"]:
            self.state["mean"].lerp_(self.state["sum"] / self.state["count"], 0.95)
        self.state["sum"].zero_()
        self.state["count"].zero_()


def _rightness(logits: Tensor, wanted: Tensor) -> Tensor:
    """p_t. Unclamped, it rounds to 0 for a confident mistake, and the loss and its gradient are not finite."""
    chance = logits.float().sigmoid()
    return (wanted * chance + (1 - wanted) * (1 - chance)).clamp(_MARGIN, 1 - _MARGIN)


def _weights(right: Tensor, easy_exponent: Tensor, hard_exponent: Tensor) -> Tensor:
    return torch.where(right > 0.5, (1 + _MARGIN - right) ** easy_exponent, (1.5 - right) ** hard_exponent)
