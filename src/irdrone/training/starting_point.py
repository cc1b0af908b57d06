"""The weights that a run starts from."""

from pathlib import Path

import torch

from irdrone.core.card import ModelCard
from irdrone.core.errors import UsageError
from irdrone.inference.runtimes import WEIGHTS_FILE, model_file
from irdrone.models.architectures import ARCHITECTURES, Network
from irdrone.models.weights import load_model


def load_parent(model: str | Path) -> tuple[Network, ModelCard] | None:
    """The trained model that `model` names, or None for an architecture's name."""
    if model in ARCHITECTURES:
        return None
    if model != "bundled" and not Path(model).exists():
        raise UsageError(
            f"{model}: not scout or another of `irdrone models`, bundled, a run's folder or a .safetensors file"
        )
    path = model_file(model, WEIGHTS_FILE)
    if path.suffix.lower() == ".onnx":
        raise UsageError(f"{path}: training starts from a .safetensors file, not from ONNX")
    return load_model(path)


def build_network(card: ModelCard, parent: tuple[Network, ModelCard] | None, seed: int) -> Network:
    """A network for the card's classes, with all that the parent knows. Classes are paired by name."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = ARCHITECTURES[card.architecture].build(len(card.classes), card.masks)
    if parent:
        inherited, known = parent[0].state_dict(), parent[1].classes
        for name, fresh in network.state_dict().items():
            if name not in inherited:  # The mask branch of a parent that had none.
                continue
            if "classes_out" not in name:
                fresh.copy_(inherited[name])
                continue
            # scout's classes compete, so zero is neutral. The others' also say whether there is a target at all.
            unknown = 0 if card.two_stage else inherited[name].mean(0)
            for index, label in enumerate(card.classes):
                fresh[index] = inherited[name][known.index(label)] if label in known else unknown
    return network
