"""Turning trained weights into a run's model files."""

from dataclasses import replace
from pathlib import Path

from irdrone.core.card import ModelCard
from irdrone.core.files import replacing
from irdrone.evaluation.evaluate import score_frames
from irdrone.exporting.calibration import calibration_indices, calibration_patches
from irdrone.exporting.check import AP_BUDGET
from irdrone.exporting.families import exporter_of
from irdrone.exporting.precisions import quantised
from irdrone.exporting.tracing import save_onnx, trace
from irdrone.inference.runtimes import ONNX_FILE, WEIGHTS_FILE, open_runtime
from irdrone.models.architectures import Network
from irdrone.models.weights import save_model
from irdrone.training.data import TrainingData


def release(network: Network, card: ModelCard, data: TrainingData, out: Path) -> ModelCard:
    """Write the ONNX and safetensors files, for a card that holds the network's validation figures.

    The ONNX file is INT8, with figures and a threshold of its own, unless that loses more than `AP_BUDGET`.
    """
    key, store = f"onnx_{exporter_of(card).part}", data.store
    model, record = trace(network, card), dict(card.training)
    record[key] = "float32"
    frames = ((store.samples[at], store[at]) for at in calibration_indices(store.samples[: data.labelled]))
    with replacing(out / ONNX_FILE) as scratch:
        small = quantised(model, card, calibration_patches(frames, card))
        save_onnx(scratch, small, card)
        trial = score_frames(open_runtime(scratch, None, None), data.validation_frames(), card.threshold)
        if trial.merit >= record["validation"]["merit"] - AP_BUDGET:
            model = small
            record |= {key: "int8", "validation": record["validation"] | trial.headline()}
        card = replace(card, threshold=record["validation"]["threshold"], training=record)
        save_onnx(scratch, model, card)
        save_model(out / WEIGHTS_FILE, network, card)
    return card
