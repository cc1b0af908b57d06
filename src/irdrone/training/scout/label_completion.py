"""Tight boxes and outlines, from a trained model, for labels that lack them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irdrone.core import boxes
from irdrone.core.scout_geometry import Window
from irdrone.datasets.records import Label, Sample
from irdrone.inference.families.scout import place_mask, refine
from irdrone.inference.stages import Runtime
from irdrone.training.data import FrameStore

_BATCH = 16


class _Refined(NamedTuple):
    window: Window
    xyxy: np.ndarray
    logits: np.ndarray


def complete_labels(store: FrameStore, count: int, parent: Runtime | None) -> list[tuple[Label, ...]]:
    """The labels of the first `count` frames, as training needs them.

    A parent model fits loose boxes to their targets and, where the data has no masks, outlines them: a network
    that is fine-tuned with no boxes or masks forgets both. With no parent and no tight box, loose ones
    have to serve.
    """
    samples = store.samples[:count]
    targets = [label for sample in samples for label in sample.labels if not label.crowd]
    if parent is None:
        serve = all(label.loose for label in targets)
        return [tuple(replace(it, loose=it.loose and not serve) for it in sample.labels) for sample in samples]
    outline = parent.card.masks and not any(label.mask for label in targets)
    labels = [list(sample.labels) for sample in samples]
    wanting = [
        (frame, at)
        for frame, own in enumerate(labels)
        for at, it in enumerate(own)
        if not it.crowd and (it.loose or outline)
    ]
    for start in range(0, len(wanting), _BATCH):
        places = wanting[start : start + _BATCH]
        given, frames = [labels[frame][at] for frame, at in places], [store[frame] for frame, _ in places]
        looks = _refined(parent, frames, [np.array(label.xyxy) for label in given])
        if any(label.loose for label in given):  # Their first windows were too wide.
            looks = _refined(
                parent,
                frames,
                [it.xyxy if label.loose else np.array(label.xyxy) for label, it in zip(given, looks, strict=True)],
            )
        for (frame, at), label, look in zip(places, given, looks, strict=True):
            labels[frame][at] = _completed(label, samples[frame], look, outline)
    return [tuple(own) for own in labels]


def _refined(parent: Runtime, frames: list[np.ndarray], guesses: list[np.ndarray]) -> list[_Refined]:
    windows = [Window.around(*xyxy.tolist()) for xyxy in guesses]
    _, _, found, _, logits = refine(parent, frames, windows)
    whole = (boxes.whole_pixels(xyxy[None], *grey.shape[::-1])[0] for xyxy, grey in zip(found, frames, strict=True))
    return list(map(_Refined, windows, whole, logits))


def _completed(label: Label, sample: Sample, look: _Refined, outline: bool) -> Label:
    given, (window, xyxy, logits) = np.array(label.xyxy), look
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
