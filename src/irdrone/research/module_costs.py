"""YOLO11-AU-IR's Table 3: what its two modules cost beside those that they replace."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from irdrone.evaluation.tables import Table, figures
from irdrone.models.blocks import Conv
from irdrone.models.catalogue import folded_parameters
from irdrone.models.yolo11_blocks import C2PSA, HSAN, EADown
from irdrone.research.results import Results

_WIDTH, _SIDE = 1024, 128


def module_costs() -> Results:
    """Count operations from shapes alone."""
    rows = []
    with torch.device("meta"), torch.no_grad():
        for name, module, published in (
            ("Conv 3×3, stride 2", Conv(_WIDTH, _WIDTH, 3, 2), 34.49),
            ("Conv 1×1", Conv(_WIDTH, _WIDTH), None),
            ("EADown", EADown(_WIDTH, _WIDTH), 21.54),
            ("C2PSA", C2PSA(_WIDTH), 129.7),
            ("HSAN", HSAN(_WIDTH), 29.29),
        ):
            with FlopCounterMode(display=False) as counter:
                module.eval()(torch.empty(1, _WIDTH, _SIDE, _SIDE))
            convolutions = counter.get_flop_counts()["Global"][torch.ops.aten.convolution]
            costs = folded_parameters(module) / 1e6, counter.get_total_flops() / 1e9, convolutions / 1e9, published
            rows.append([name, *figures(*costs, digits=2)])
    notes = [
        f"{_WIDTH} channels, as in the paper, on a {_SIDE}×{_SIDE} map, which is the size that fits its figures.",
        "Its figure for the strided convolution fits a 1×1 one, and that for C2PSA leaves the attention products out.",
    ]
    return Results([Table(["Table 3", "M parameters", "GFLOPs", "in convolutions", "paper"], rows)], notes)
