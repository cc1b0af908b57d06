"""Everything that a run needs to go on, in one safetensors file that is replaced whole."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from irdrone.core.errors import InputError, UsageError
from irdrone.models.weights import read_tensors, write_tensors

CHECKPOINT_FILE = "checkpoint.safetensors"
_KEY = "irdrone_checkpoint"
_VERSION = 2
# Version 1 named the shipped models by a digest of their weights, which changes with each release.
_RELEASED = {"62c520f66249": "bundled", "03eb2c5284df": "bundled-fast"}


@dataclass
class RunState:
    """A run's state other than tensors.

    Attributes:
        settings: all that decides the result; a resume must bring the same.
        losses: mean losses over stretches of steps.
        validations: the scores so far.
        best: the index of the validation whose weights are kept.
    """

    settings: dict[str, Any]
    step: int = 0
    seconds: float = 0.0
    losses: list[dict[str, float]] = field(default_factory=list)
    validations: list[dict[str, float]] = field(default_factory=list)
    best: int = 0


def save_checkpoint(path: Path, state: RunState, tensors: Mapping[str, Tensor]) -> None:
    write_tensors(path, tensors, {_KEY: json.dumps({"version": _VERSION, **asdict(state)})})


def load_checkpoint(path: Path, settings: dict[str, Any]) -> tuple[RunState, dict[str, Tensor]]:
    """Read a checkpoint, provided that it was made with these settings.

    Version 1 has narrower tensors, from before `scout` took a residual; see `migrated`.
    """
    tensors, metadata = read_tensors(path)
    if _KEY not in metadata:
        raise InputError(f"{path}: not an irdrone checkpoint")
    fields = json.loads(metadata[_KEY])
    if (version := fields.pop("version")) not in (1, _VERSION):
        raise InputError(f"{path}: checkpoint version {version} needs a newer irdrone")
    state = RunState(**fields)
    for name in state.settings.keys() & {"starting model", "teacher"}:
        if state.settings[name] != settings.get(name):
            state.settings[name] = _RELEASED.get(state.settings[name], state.settings[name])
    changes = [
        f"{name} was {state.settings.get(name)} and is now {settings.get(name)}"
        for name in settings | state.settings
        if state.settings.get(name) != settings.get(name)
    ]
    if changes:
        raise UsageError(f"{path}: cannot resume, as {'; '.join(changes)}")
    return state, tensors
