"""`scout`'s losses, in float32 whatever the networks ran in."""

import torch
from torch import Tensor
from torch.nn import functional

from irdrone.core.scout_geometry import WINDOW
from irdrone.models.scout import RefinerOutput

_TEACHER_WEIGHT = 4.0  # The squared gap to a teacher is several times smaller than that to a label.


def proposer_losses(maps: Tensor, truth: Tensor, taught: Tensor | None = None) -> dict[str, Tensor]:
    """Penalty-reduced focal loss on the centres, and L1 near them on offsets and sizes; see `paint_targets`.

    `taught` is a teacher's maps, whose heat is a second, softer truth.
    """
    logits, (excuse, centre, weight) = maps[:, 0], truth[:, :3].unbind(1)
    heat = logits.sigmoid()
    missed = -functional.logsigmoid(logits) * (1 - heat) ** 2 * centre
    false = -functional.logsigmoid(-logits) * heat**2 * (1 - excuse) ** 4 * (1 - centre)
    targets = centre.sum().clamp(min=1)
    error = (maps[:, 1:] - truth[:, 3:]).abs()
    # Being a pixel off matters less to a large target.
    offset = error[:, :2] / (truth[:, 5:].exp() / 2).clamp(min=1)
    losses = {
        "centre": (missed + false).sum() / targets,
        "size": 0.5 * ((offset + error[:, 2:]).sum(1) * weight).sum() / targets,
    }
    if taught is not None:
        wanted = taught[:, 0].sigmoid()
        apart = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (heat - wanted) ** 2
        losses["teacher"] = _TEACHER_WEIGHT * apart.sum() / targets
    return losses


def refiner_losses(
    output: RefinerOutput, classes: Tensor, box: Tensor, mask: Tensor, teaches: Tensor
) -> dict[str, Tensor]:
    """The first `len(box)` windows hold targets and the rest clutter; see `Windows`."""
    positives = len(box)
    is_target = (torch.arange(len(output.target), device=box.device) < positives).float()
    boxed, masked = (teaches / teaches.sum(0).clamp(min=1)).unbind(1)

    shared = (output.box[:, 2:].minimum(box[:, 2:]) - output.box[:, :2].maximum(box[:, :2])).clamp(min=0).prod(1)
    areas = (output.box[:, 2:] - output.box[:, :2]).clamp(min=0).prod(1) + (box[:, 2:] - box[:, :2]).prod(1)
    iou = shared / (areas - shared)
    # Each true side is shared between the two positions around it.
    place = (box + WINDOW / 2 - 0.5).clamp(0, WINDOW - 1)
    shares = (1 - (torch.arange(WINDOW, device=box.device) - place[..., None]).abs()).clamp(min=0)
    sides = -(shares * output.edges).sum(-1).mean(1)

    chances = output.mask.sigmoid()
    dice = 1 - (2 * (chances * mask).sum((1, 2)) + 1) / ((chances**2 + mask**2).sum((1, 2)) + 1)
    pixels = functional.binary_cross_entropy_with_logits(output.mask, mask, reduction="none").mean((1, 2))
    quality = functional.binary_cross_entropy_with_logits(output.quality.float(), iou.detach(), reduction="none")
    return {
        "target": functional.binary_cross_entropy_with_logits(output.target.float(), is_target),
        "class": functional.cross_entropy(output.classes[:positives].float(), classes),
        "box": ((2 * (1 - iou) + 0.3 * sides + quality) * boxed).sum(),
        "mask": ((2 * dice + 6 * pixels) * masked).sum(),
    }
