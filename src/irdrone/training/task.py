"""What the training loop asks of a model family."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from irdrone.models.architectures import Network


class Progress(NamedTuple):
    """Where a run stands: the steps taken, and the share of its budget that is spent."""

    step: int
    share: float


class Task(nn.Module):
    """`forward(rng, progress)` gives one step's named losses. It is a module for DistributedDataParallel to wrap.

    Attributes:
        state: this process's own tensors, which are changed in place; a checkpoint saves and restores them.
        validation_gap: no validation but the last comes sooner than this many steps after the one before.
    """

    validation_gap = 0

    def __init__(self, network: Network, state: dict[str, Tensor]) -> None:
        super().__init__()
        self.network, self.state = network, state


def mixed_precision(device: torch.device) -> torch.autocast:
    """bf16 where the hardware has it. Unlike float16, it needs no loss scaling."""
    if device.type == "cuda":
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        fast = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)


def prefixed(**groups: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{group}.{name}": value for group, tensors in groups.items() for name, value in tensors.items()}
