"""The size and cost of each model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from irdrone.models.architectures import ARCHITECTURES, Network
from irdrone.models.blocks import folded

_SIDE = 640
Calls = Sequence[tuple[str, Sequence[Sequence[int]]]]  # Stages, each with the shapes of its inputs.


def list_models() -> list[dict[str, Any]]:
    """`name`, `parameters` and `gflops` of each model, for one class at 640×640 with BatchNorm folded.

    `scout`'s cost includes the residual, the shrunken copy and four candidates.
    """
    rows = []
    for name, architecture in ARCHITECTURES.items():
        network = architecture.build(1, architecture.masks).eval()
        gflops = round(count_gflops(network, network.usual_calls(_SIDE)), 2)
        rows.append({"name": name, "parameters": folded_parameters(network), "gflops": gflops})
    return rows


def folded_parameters(module: nn.Module) -> int:
    """The count once each BatchNorm that follows a convolution is folded into it, as one bias per channel."""
    return sum(parameter.numel() for parameter in folded(module).parameters())


def count_gflops(network: Network, calls: Calls) -> float:
    """The cost of running these stages on inputs of these shapes. The network loses its weights."""
    network.to("meta")  # Shapes are all that counting needs.
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        for stage, shapes in calls:
            getattr(network, stage)(*(torch.empty(tuple(shape), device="meta") for shape in shapes))
    return counter.get_total_flops() / 1e9
