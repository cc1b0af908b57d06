"""The weights that a run starts from, and the labels that they can complete."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from irdrone.core import boxes
from irdrone.core.card import ModelCard
from irdrone.core.errors import UsageError
from irdrone.core.scout_geometry import Window
from irdrone.datasets.records import Label, Sample
from irdrone.inference.runtimes import WEIGHTS_FILE, model_file
from irdrone.inference.scout import place_mask, refine
from irdrone.inference.stages import Runtime
from irdrone.models.scout import Scout
from irdrone.models.weights import ARCHITECTURES, load_model
from irdrone.training.frame_store import FrameStore


def load_parent(model: str | Path) -> tuple[Scout, ModelCard] | None:
    """The trained model that `model` names, or None for an architecture's name."""
    if model in ARCHITECTURES:
        return None
    if model != "bundled" and not Path(model).exists():
        raise UsageError(f"{model}: not {', '.join(ARCHITECTURES)}, bundled, a run's folder or a .safetensors file")
    path = model_file(model, WEIGHTS_FILE)
    if path.suffix.lower() == ".onnx":
        raise UsageError(f"{path}: training starts from a .safetensors file, not from ONNX")
    return load_model(path)


def build_network(card: ModelCard, parent: tuple[Scout, ModelCard] | None, seed: int) -> Scout:
    """A network for the card's classes, with all that the parent knows. Classes are paired by name."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = ARCHITECTURES[card.architecture](len(card.classes))
    if parent:
        inherited, known = parent[0].state_dict(), parent[1].classes
        for name, fresh in network.state_dict().items():
            if "classes_out" not in name:
                fresh.copy_(inherited[name])
                continue
            for index, label in enumerate(card.classes):
                fresh[index] = inherited[name][known.index(label)] if label in known else 0
    return network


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
        replace(label, mask=place_mask(logits, window, xyxy).to_rle(sample.height, sample.width)) if outline else label
    )


def _fits_in(xyxy: np.ndarray, loose: np.ndarray) -> bool:
    """Whether a box lies mostly in a loose one, and is more than a speck of it."""
    inside = boxes.intersections(xyxy[None], loose[None]).item() >= 0.6 * boxes.areas(xyxy)
    return bool(inside and boxes.sizes(xyxy).max() >= 0.25 * boxes.sizes(loose).max())
