"""Keeping networks in safetensors files."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from irdrone.core.card import CARD_KEY, ModelCard
from irdrone.core.errors import InputError
from irdrone.core.files import replacing
from irdrone.models.architectures import ARCHITECTURES, Network, network_for


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], metadata: dict[str, str]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(
            save({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, metadata)
        )


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name).clone() for name in file.offset_keys()}, file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path}: not a readable safetensors file ({error})") from error


def migrated(tensors: Mapping[str, torch.Tensor], name: str, shape: torch.Size) -> torch.Tensor | None:
    """A stored tensor as today's networks need it, or None if there is none.

    A one-channel `scout`'s proposer also starts its video proposer. What has been added since, such as the filters of
    the second channel, is zero, so the result computes the same.
    """
    stored = tensors.get(name, tensors.get(name.replace("video_proposer.", "proposer.")))
    if stored is None:
        return None
    wide = stored.new_zeros(shape)
    wide[tuple(map(slice, stored.shape))] = stored
    return wide


def save_model(path: Path, network: Network, card: ModelCard, half: bool = False) -> None:
    """With `half`, filters are stored in float16. Biases and statistics, which are few and may be large, are not."""
    tensors = {name: it.half() if half and it.ndim > 1 else it for name, it in network.state_dict().items()}
    write_tensors(path, tensors, {CARD_KEY: card.to_json()})


def load_model(path: Path) -> tuple[Network, ModelCard]:
    """The network, in float32 and evaluation mode on the CPU, and its card."""
    tensors, metadata = read_tensors(path)
    card = ModelCard.from_json(metadata.get(CARD_KEY), path)
    if card.architecture not in ARCHITECTURES:
        raise InputError(f"{path}: the architecture {card.architecture!r} needs a newer irdrone")
    network = network_for(card)
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(f"{path}: the weights do not fit the architecture {card.architecture!r}") from error
    return network.eval(), card
