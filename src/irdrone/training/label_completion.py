"""Tight boxes and outlines, from a trained model, for labels that lack them."""

from dataclasses import replace

import numpy as np

from irdrone.core import boxes
from irdrone.core.scout_geometry import Window
from irdrone.datasets.records import Label, Sample
from irdrone.inference.scout import place_mask, refine
from irdrone.inference.stages import Runtime
from irdrone.training.frame_store import FrameStore


def complete_labels(store: FrameStore, count: int, parent: Runtime | None) -> list[tuple[Label, ...]]:
    """The labels of the first `count` frames, as training needs them.

    A parent model fits loose boxes to their targets and, where the data has no masks, outlines them: a network
    that is fine-tuned with no lesson in boxes or masks forgets both. With no parent and no tight box, loose ones
    have to serve.
    """
    samples = store.samples[:count]
    targets = [label for sample in samples for label in sample.labels if not label.crowd]
    if parent is None:
        serve = all(label.loose for label in targets)
        return [tuple(replace(it, loose=it.loose and not serve) for it in sample.labels) for sample in samples]
    outline = parent.card.masks and not any(label.mask for label in targets)
    return [
        tuple(_completed(label, sample, store[index], parent, outline) for label in sample.labels)
        for index, sample in enumerate(samples)
    ]


def _completed(label: Label, sample: Sample, grey: np.ndarray, parent: Runtime, outline: bool) -> Label:
    if label.crowd or not (label.loose or outline):
        return label
    given = xyxy = np.array(label.xyxy)
    for _ in range(2 if label.loose else 1):
        window = Window.around(*xyxy.tolist())
        _, _, (xyxy,), _, (logits,) = refine(parent, grey, [window])
    if not label.loose:
        xyxy = np.concatenate([np.floor(given[:2]), np.ceil(given[2:])])
    elif _fits_in(xyxy, given):
        label = replace(label, xyxy=tuple(xyxy.tolist()), loose=False)
    else:
        return label
    return (
        replace(label, mask=place_mask(logits, window, xyxy)[0].to_rle(sample.height, sample.width))
        if outline
        else label
    )


def _fits_in(xyxy: np.ndarray, loose: np.ndarray) -> bool:
    """Whether a box lies mostly in a loose one, and is more than a speck of it."""
    inside = boxes.intersections(xyxy[None], loose[None]).item() >= 0.6 * boxes.areas(xyxy)
    return bool(inside and boxes.sizes(xyxy).max() >= 0.25 * boxes.sizes(loose).max())
