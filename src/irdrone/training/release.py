"""Turning trained weights into a run's model files."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from irdrone.core import boxes
from irdrone.core.card import ModelCard
from irdrone.core.files import replacing
from irdrone.core.resample import resample
from irdrone.evaluation.evaluate import score_frames
from irdrone.inference.runtimes import ONNX_FILE, WEIGHTS_FILE, open_runtime
from irdrone.models.architectures import Network
from irdrone.models.weights import save_model
from irdrone.training.export import quantise_proposer, save_onnx, trace
from irdrone.training.material import Material

INT8_BUDGET = 0.01
_CALIBRATION_PATCHES, _CALIBRATION_SIDE = 128, 192


def release(network: Network, card: ModelCard, material: Material, out: Path) -> ModelCard:
    """Write the ONNX and safetensors files, for a card that holds the network's validation figures.

    scout's ONNX proposer is INT8, with figures and a threshold of its own, unless that loses more than `INT8_BUDGET`.
    """
    model, record = trace(network, card), dict(card.training)
    with replacing(out / ONNX_FILE) as scratch:
        if card.two_stage:
            quantised, record["onnx_proposer"] = quantise_proposer(model, _calibration_patches(material)), "float32"
            save_onnx(scratch, quantised, card)
            trial = score_frames(open_runtime(scratch, None, None), material.validation_frames(), card.threshold)
            if trial.merit >= record["validation"]["merit"] - INT8_BUDGET:
                model = quantised
                record |= {"onnx_proposer": "int8", "validation": record["validation"] | trial.headline()}
        card = replace(card, threshold=record["validation"]["threshold"], training=record)
        save_onnx(scratch, model, card)
        save_model(out / WEIGHTS_FILE, network, card)
    return card


def _calibration_patches(material: Material) -> list[np.ndarray]:
    """Training targets with their surroundings; some in black-hot."""
    store, side = material.store, _CALIBRATION_SIDE
    frames = [index for index in range(material.labelled) if store.samples[index].labels]
    patches = []
    for number, index in enumerate(frames[:: -(-len(frames) // _CALIBRATION_PATCHES)]):
        x, y = np.rint(boxes.centres(np.array(store.samples[index].labels[0].xyxy))) - side // 2
        patch = resample(store[index], x, y, 1, side, side)
        patches.append(255 - patch if number % 8 == 7 else patch)
    return patches
