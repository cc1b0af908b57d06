"""The size and cost of each model."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from irdrone.core.scout_geometry import WINDOW, pyramid, with_margin
from irdrone.models.architectures import ARCHITECTURES, Network
from irdrone.models.scout import Scout

_SIDE = 640
_CANDIDATES = 4


def list_models() -> list[dict[str, Any]]:
    """`name`, `parameters` and `gflops` of each model, for one class at 640×640 with BatchNorm folded.

    `scout`'s cost includes the shrunken copy and four candidates.
    """
    rows = []
    for name, architecture in ARCHITECTURES.items():
        network = architecture.build(1, architecture.masks).eval()
        rows.append({"name": name, "parameters": folded_parameters(network), "gflops": round(_gflops(network), 2)})
    return rows


def folded_parameters(module: nn.Module) -> int:
    """The count once each BatchNorm that follows a convolution is folded into it, as one bias per channel."""
    pairs = (pair for chain in module.modules() if isinstance(chain, nn.Sequential) for pair in pairwise(chain))
    saved = sum(it.num_features for conv, it in pairs if isinstance(conv, nn.Conv2d) and isinstance(it, nn.BatchNorm2d))
    return sum(parameter.numel() for parameter in module.parameters()) - saved


def _gflops(network: Network) -> float:
    network.to("meta")  # Shapes are all that counting needs.
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        if isinstance(network, Scout):
            for _, level in pyramid(np.zeros((_SIDE, _SIDE), np.uint8)):
                network.propose(torch.from_numpy(with_margin(level)).to("meta"))
            network.refine(
                torch.zeros(_CANDIDATES, 1, WINDOW, WINDOW).to("meta"), torch.ones(_CANDIDATES, 1).to("meta")
            )
        else:
            network(torch.empty(1, 3, _SIDE, _SIDE, device="meta"))
    return counter.get_total_flops() / 1e9
