"""The papers' losses, per image and in float32 whatever the network ran in."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from irdrone.core.yolo_geometry import MASK_STRIDE
from irdrone.models.yolo import BINS, Predictions, decode
from irdrone.training.yolo.assignment import Positives, assign, complete_iou, within
from irdrone.training.yolo.truth import OUTLINE, Truth

GAINS = {"box": 7.5, "class": 0.5, "dfl": 1.5, "mask": 7.5}

Weighing = Callable[[Tensor, Tensor], Tensor]  # Class logits and their targets, to a weight for each.


def yolo_losses(raw: Predictions, truth: Truth, weighing: Weighing | None = None) -> dict[str, Tensor]:
    """Each loss times its gain. Every output takes part even in a batch with no target, as DDP needs."""
    logits, bins = raw.classes.float(), torch.arange(BINS, device=raw.anchors.device)
    with torch.no_grad():
        positives = assign(raw.anchors, logits, decode(raw.edges, raw.anchors, bins), truth)
    target, anchor, score = positives
    image, true, anchors = truth.image[target], truth.xyxy[target], raw.anchors[anchor]
    total = score.sum().clamp(min=1)

    wanted = torch.zeros_like(logits).index_put_((image, anchor, truth.class_id[target]), score)
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    if weighing:
        errors = errors * weighing(logits, wanted)
    ignored = logits.new_zeros(logits.shape[:2])
    ignored.index_add_(0, truth.ignored_image, within(raw.anchors, truth.ignored_xyxy).float())
    ignored[image, anchor] = 0

    edges, weight = raw.edges[image, anchor].float(), score * ~truth.loose[target] / total
    losses = {
        "box": ((1 - complete_iou(decode(edges, anchors, bins), true)) * weight).sum(),
        "class": (errors.sum(2) * (ignored == 0)).sum() / total,
        "dfl": (distribution_focal(edges, anchors, true) * weight).sum(),
    }
    if raw.coefficients is not None and raw.prototypes is not None:
        losses["mask"] = mask_loss(raw.coefficients[image, anchor].float(), raw.prototypes, positives, truth)
    return {name: GAINS[name] * value for name, value in losses.items()}


def distribution_focal(edges: Tensor, anchors: Tensor, xyxy: Tensor) -> Tensor:
    """(P,) DFL: each side's cross-entropy on the two bins around its true distance, averaged over the sides."""
    distances = torch.cat([anchors[:, :2] - xyxy[:, :2], xyxy[:, 2:] - anchors[:, :2]], 1) / anchors[:, 2:]
    offsets = torch.arange(BINS, device=edges.device) - distances.clamp(0, BINS - 1.01)[..., None]
    return -((1 - offsets.abs()).clamp(min=0) * edges.log_softmax(-1)).sum(-1).mean(1)


def mask_loss(coefficients: Tensor, prototypes: Tensor, positives: Positives, truth: Truth) -> Tensor:
    """The mean cross-entropy inside the true box, averaged over the positives whose mask is known.

    Prototypes are interpolated to the outline's points, as they are to pixels when detecting. Shrinking the true masks
    to their grid instead would erase the smallest.
    """
    points = (torch.arange(OUTLINE, device=prototypes.device) + 0.5) / OUTLINE
    x, y = (
        torch.lerp(truth.xyxy[:, axis, None], truth.xyxy[:, axis + 2, None], points) / (cells * MASK_STRIDE) * 2 - 1
        for axis, cells in enumerate((prototypes.shape[3], prototypes.shape[2]))
    )
    grids = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), -1).flatten(1, 2)
    known = truth.outlined[positives.target]
    total = 0 * (coefficients.sum() + prototypes[:, :, 0, 0].float().sum())
    for image, maps in enumerate(prototypes.unbind()):
        mine = (known & (truth.image[positives.target] == image)).nonzero()[:, 0]
        if not len(mine):
            continue
        targets, owner = positives.target[mine].unique(return_inverse=True)
        sampled = functional.grid_sample(maps[None].float(), grids[targets][None], "bilinear", "border", False)[0]
        logits = (coefficients[mine].T[..., None] * sampled.index_select(1, owner)).sum(0)
        wanted = truth.outline[targets[owner]].flatten(1)
        total = total + functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none").mean(1).sum()
    return total / known.sum().clamp(min=1)
