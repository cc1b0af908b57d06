"""The weights that a run starts from."""

from dataclasses import replace
from pathlib import Path

import torch

from irdrone.core.card import ModelCard
from irdrone.core.errors import UsageError
from irdrone.inference.families import family_of
from irdrone.inference.runtimes import SHIPPED, WEIGHTS_FILE, model_file
from irdrone.models.architectures import ARCHITECTURES, Network, network_for
from irdrone.models.weights import load_model, migrated
from irdrone.training.families import trainer_of

Trained = tuple[Network, ModelCard]


def load_parent(model: str | Path) -> Trained | None:
    """The trained model that `model` names, or None for an architecture's name."""
    if model in ARCHITECTURES:
        return None
    if model not in SHIPPED and not Path(model).exists():
        raise UsageError(
            f"{model}: not scout or another of `irdrone models`, bundled, a run's folder or a .safetensors file"
        )
    path = model_file(model, WEIGHTS_FILE)
    if path.suffix.lower() == ".onnx":
        raise UsageError(f"{path}: training starts from a .safetensors file, not from ONNX")
    return load_model(path)


def new_card(model: str | Path, parent: ModelCard | None) -> ModelCard:
    """The card that a run starts with: an architecture's, or its parent's with all the channels that it can learn."""
    card = parent or ModelCard(str(model), ())
    return replace(card, channels=family_of(card).CHANNELS)


def load_teacher(teacher: str | Path, student: ModelCard) -> Trained:
    """The trained `scout` that is to teach a proposer."""
    if not trainer_of(student).teachable:
        raise UsageError("--teacher goes with a scout or scout-fast, new or trained")
    trained = load_parent(teacher)
    if trained is None or not trainer_of(trained[1]).teachable:
        raise UsageError(f"{teacher}: a teacher is a trained scout, such as bundled")
    return trained


def student_card(own: ModelCard, teacher: ModelCard) -> ModelCard:
    """The teacher's card, with the student's architecture and the history of both."""
    sources, commands = (
        tuple(dict.fromkeys(it)) for it in (own.sources + teacher.sources, own.commands + teacher.commands)
    )
    return replace(teacher, architecture=own.architecture, channels=own.channels, sources=sources, commands=commands)


def build_network(card: ModelCard, parent: Trained | None, seed: int, teacher: Trained | None = None) -> Network:
    """A network for the card's classes, with all that the parent knows. Classes are paired by name.

    A teacher gives its refiner in place of the parent's, and its first layer where there is no parent.
    """
    # A refiner that lost a class, and cannot learn, would call that class's targets by another name.
    if teacher and set(card.classes) != set(teacher[1].classes):
        raise UsageError(
            f"the teacher's classes are {', '.join(teacher[1].classes)}, and the data's {', '.join(card.classes)}; "
            "fine-tune the teacher on this data first"
        )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = network_for(card)
    if parent:
        _inherit(network, card, parent, ("",))
    if teacher:
        _inherit(
            network, card, teacher, ("refiner.",) if parent else ("refiner.", "proposer.stem.", "video_proposer.stem.")
        )
    return network


def _inherit(network: Network, card: ModelCard, source: Trained, prefixes: tuple[str, ...]) -> None:
    inherited, known = source[0].state_dict(), source[1].classes
    for name, fresh in network.state_dict().items():
        if not name.startswith(prefixes):
            continue
        if "classes_out" not in name:
            stored = migrated(inherited, name, fresh.shape)
            fresh.copy_(fresh if stored is None else stored)  # The source may have had no mask branch.
            continue
        unknown = trainer_of(card).new_class(inherited[name])
        for index, label in enumerate(card.classes):
            fresh[index] = inherited[name][known.index(label)] if label in known else unknown
