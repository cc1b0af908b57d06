"""Task-aligned assignment: which anchors answer for each target, and how sure each should be."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from irdrone.training.yolo.truth import Truth

TOP = 10
LEAST_SCORE = 0.2  # What a target's best anchor is taught, however poor its box still is.
_SCORE_POWER, _OVERLAP_POWER = 0.5, 6.0
_LEAST_OVERLAP = 0.01


class Positives(NamedTuple):
    """P anchors that answer for a target."""

    target: Tensor  # (P,) indices into the truth.
    anchor: Tensor  # (P,) indices into the anchors of that target's image.
    score: Tensor  # (P,) the soft class target, which also weighs the box losses.


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """CIoU of pairs of (..., 4) boxes: IoU, less penalties for the distance of their centres and for their shapes."""
    size_a, size_b = a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2]
    shared = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0).prod(-1)
    iou = shared / (size_a.prod(-1) + size_b.prod(-1) - shared + 1e-7)
    diagonal = (a[..., 2:].maximum(b[..., 2:]) - a[..., :2].minimum(b[..., :2])).square().sum(-1) + 1e-7
    distance = (_centres(a) - _centres(b)).square().sum(-1)
    slant_a, slant_b = (torch.atan(size[..., 0] / (size[..., 1] + 1e-7)) for size in (size_a, size_b))
    shape = 4 / math.pi**2 * (slant_a - slant_b).square()
    return iou - distance / diagonal - (shape / (1 - iou + shape + 1e-7)).detach() * shape


def within(anchors: Tensor, xyxy: Tensor) -> Tensor:
    """(N, A): whether each anchor is inside each box, once that is at least two of the finest strides wide and high.

    Unwidened, most 3 px boxes hold no anchor and would be taught as background.
    """
    reach = ((xyxy[:, 2:] - xyxy[:, :2]) / 2).maximum(anchors[0, 2])
    return ((anchors[:, :2] - _centres(xyxy)[:, None]).abs() < reach[:, None]).all(-1)


@torch.no_grad()
def assign(anchors: Tensor, logits: Tensor, xyxy: Tensor, truth: Truth) -> Positives:
    """Give every target at least one of the (A, 3) anchors, given their (B, A, classes) logits and (B, A, 4) boxes."""
    target, anchor = within(anchors, truth.xyxy).nonzero().unbind(1)
    metric, _ = _alignment(anchors, logits, xyxy, truth, target, anchor)
    table = metric.new_full((len(truth.xyxy), len(anchors)), -math.inf).index_put_((target, anchor), metric)
    best = table.topk(min(TOP, len(anchors)), 1)
    target, rank = best.values.isfinite().nonzero().unbind(1)
    anchor = best.indices[target, rank]

    # An anchor that several targets claim goes to the one that its box overlaps most.
    _, overlap = _alignment(anchors, logits, xyxy, truth, target, anchor)
    place = truth.image[target] * len(anchors) + anchor
    order = overlap.argsort(descending=True, stable=True)
    order = order[place[order].argsort(stable=True)]
    winners = order[place[order].diff(prepend=place.new_tensor([-1])) != 0]
    target, anchor = _feed_the_starved(anchors, truth, target[winners], anchor[winners])

    metric, overlap = _alignment(anchors, logits, xyxy, truth, target, anchor)
    top_metric, top_overlap = (
        values.new_zeros(len(truth.xyxy)).scatter_reduce(0, target, values, "amax", include_self=False)[target]
        for values in (metric, overlap)
    )
    return Positives(target, anchor, (metric - top_metric).exp() * top_overlap.clamp(min=LEAST_SCORE))


def _alignment(
    anchors: Tensor, logits: Tensor, xyxy: Tensor, truth: Truth, target: Tensor, anchor: Tensor
) -> tuple[Tensor, Tensor]:
    """The logarithm of the task-aligned metric, which as a product would vanish for tiny targets, and the overlap."""
    image, true = truth.image[target], truth.xyxy[target]
    found = xyxy[image, anchor]
    reach = ((true[:, 2:] - true[:, :2]) / 2).maximum(anchors[0, 2])
    closeness = torch.exp(-0.25 * ((anchors[anchor, :2] - _centres(true)) / reach).square().sum(1))
    # Among boxes that all miss, nearness decides. It also stands in for the overlap with a loose label.
    overlap = torch.where(truth.loose[target], closeness, complete_iou(found, true).maximum(_LEAST_OVERLAP * closeness))
    score = functional.logsigmoid(logits[image, anchor, truth.class_id[target]])
    return _SCORE_POWER * score + _OVERLAP_POWER * overlap.log(), overlap


def _feed_the_starved(anchors: Tensor, truth: Truth, target: Tensor, anchor: Tensor) -> tuple[Tensor, Tensor]:
    """A target that lost all its anchors takes the nearest that is not another's only one."""
    for starved in (target.bincount(minlength=len(truth.xyxy)) == 0).nonzero()[:, 0]:
        distance = (anchors[:, :2] - _centres(truth.xyxy[starved])).norm(dim=1) + anchors[:, 2] / 2
        neighbours = truth.image[target] == truth.image[starved]
        distance[anchor[neighbours & (target.bincount()[target] == 1)]] = math.inf
        taken = distance.argmin()
        if distance[taken].isfinite():
            kept = ~(neighbours & (anchor == taken))
            target, anchor = torch.cat([target[kept], starved[None]]), torch.cat([anchor[kept], taken[None]])
    return target, anchor


def _centres(xyxy: Tensor) -> Tensor:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2
