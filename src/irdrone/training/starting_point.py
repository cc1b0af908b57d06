"""The weights that a run starts from."""

from pathlib import Path

import torch

from irdrone.core.card import ModelCard
from irdrone.core.errors import UsageError
from irdrone.inference.runtimes import WEIGHTS_FILE, model_file
from irdrone.models.scout import Scout
from irdrone.models.weights import ARCHITECTURES, load_model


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
