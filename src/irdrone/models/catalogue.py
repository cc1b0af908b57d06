"""The size and cost of each model."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from irdrone.core.scout_geometry import WINDOW, pyramid, with_margin
from irdrone.models.weights import ARCHITECTURES

_CANDIDATES = 4


def list_models() -> list[dict[str, Any]]:
    """`name`, `parameters` and `gflops` of each model, for one class at 640×640 with BatchNorm folded.

    `scout`'s cost includes the shrunken copy and four candidates.
    """
    rows = []
    for name, build in ARCHITECTURES.items():
        network = build(1).eval()
        # Folding turns a BatchNorm's scale and shift into one bias per channel.
        folded = sum(layer.num_features for layer in network.modules() if isinstance(layer, nn.BatchNorm2d))
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            for _, level in pyramid(np.zeros((640, 640), np.uint8)):
                network.propose(torch.from_numpy(with_margin(level)))
            network.refine(torch.zeros(_CANDIDATES, 1, WINDOW, WINDOW), torch.ones(_CANDIDATES, 1))
        parameters = sum(parameter.numel() for parameter in network.parameters()) - folded
        rows.append({"name": name, "parameters": parameters, "gflops": round(counter.get_total_flops() / 1e9, 2)})
    return rows
