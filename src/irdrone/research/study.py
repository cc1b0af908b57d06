"""Several training runs with one budget, in a folder that lets them go on after any stop."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from irdrone.core.console import say
from irdrone.core.errors import InputError, UsageError
from irdrone.core.files import replacing
from irdrone.curation.destinations import refuse_inside
from irdrone.datasets.records import Dataset
from irdrone.evaluation.evaluate import evaluate
from irdrone.inference.detector import Detector
from irdrone.inference.runtimes import ONNX_FILE, WEIGHTS_FILE, model_file
from irdrone.training.initialisation import load_parent
from irdrone.training.run import train

DEFAULT_STEPS = 2000
_SETTINGS_FILE = "study.json"
_VERSION = 1


@dataclass(frozen=True)
class Training:
    """What every run of a study is given. The fields are those of `irdrone.train`.

    Attributes:
        steps: by default 2,000 with the crop recipe, and the paper's epochs with its recipe.
    """

    steps: int | None = None
    recipe: str = "crop"
    epochs: int | None = None
    batch: int | None = None
    size: int | None = None
    seed: int = 0
    device: str | None = None

    def options(self) -> dict[str, Any]:
        return asdict(self) | ({"steps": DEFAULT_STEPS} if self.steps is None and self.recipe == "crop" else {})


class Trial(NamedTuple):
    """A run to make in the subfolder `name`. `reseed` is added to the study's seed."""

    name: str
    model: str | Path
    split: str | Path | None
    reseed: int = 0


@dataclass(frozen=True)
class Run:
    """A finished trial.

    Attributes:
        name: its subfolder, which is a training run's folder like any other.
        scores: as `irdrone eval --json` prints them.
    """

    name: str
    model: str
    seed: int
    steps: int
    minutes: float
    device: str
    scores: dict[str, Any]


def trial_name(model: str | Path) -> str:
    """An architecture's own name. Weights are named by their content, so that other weights make another run."""
    if not (parent := load_parent(model)):
        return str(model)
    return (
        f"{parent[1].architecture}-from-{hashlib.sha256(model_file(model, WEIGHTS_FILE).read_bytes()).hexdigest()[:8]}"
    )


class Study:
    """Claims the folder `out`, which must be new, empty, or hold a study with the same labels and settings.

    Args:
        dataset: `data`, as opened with the study's split and `class_map`.
        purpose: whatever else decides the results.

    Attributes:
        started: whether an earlier call has begun to train.
    """

    def __init__(
        self,
        out: Path,
        data: str | Path,
        dataset: Dataset,
        class_map: Mapping[str, str | None] | None,
        training: Training,
        **purpose: object,
    ) -> None:
        self.out, self.training, self._data, self._class_map = out, training, data, class_map
        refuse_inside(out, dataset.root)
        path = out / _SETTINGS_FILE
        others = not out.is_dir() or any(not entry.name.startswith(".partial") for entry in out.iterdir())
        if out.exists() and others and not path.is_file():
            raise UsageError(f"{out}: already exists and holds no study; choose another --out")
        settings = {"version": _VERSION, **purpose, **training.options(), "the labels' checksum": _checksum(dataset)}
        del settings["device"]
        # A run whose large files were cleared away still has its scores.
        self.started = any(any(out.glob(f"*/{kind}")) for kind in ("*.safetensors", ONNX_FILE, "scores-*.json"))
        if self.started:
            earlier = read_json(path)
            for name, value in settings.items():
                if earlier.get(name) != value:
                    change = f"{name} was {earlier.get(name)} and is now {value}"
                    raise UsageError(f"{out}: cannot go on with this study, as {change}; choose another --out")
        else:
            out.mkdir(parents=True, exist_ok=True)
            write_json(path, settings)

    def run(self, trials: Sequence[Trial], part: str) -> list[Run]:
        """Train and score whatever is not yet done."""
        runs = []
        for number, trial in enumerate(trials, 1):
            folder, seed = self.out / trial.name, self.training.seed + trial.reseed
            record = folder / f"scores-{part}.json"
            say(f"run {number} of {len(trials)}: {trial.name}{' is done' if record.exists() else ''}")
            if not (record.exists() or (folder / ONNX_FILE).exists()):  # The last file that training writes.
                options = self.training.options()
                options.update(seed=seed, split=trial.split or (), class_map=self._class_map, resume=folder.exists())
                train(self._data, folder, model=trial.model, **options)
            if not record.exists():
                # In float32, since rounding to INT8 can move a row by as much as its module does.
                detector, report = Detector(folder, runtime="torch"), folder / f"report-{part}.html"
                scores = evaluate(
                    self._data, detector, split=trial.split, part=part, class_map=self._class_map, report=report
                )
                spent = {name: detector.card.training[name] for name in ("steps", "minutes", "device")}
                write_json(record, {**spent, "scores": asdict(scores)})
            runs.append(Run(trial.name, str(trial.model), seed, **read_json(record)))
        return runs


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: is damaged ({error})") from error


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2), "utf-8")


def _checksum(dataset: Dataset) -> str:
    """Changes with any label, class or part, but not when the data is moved."""
    digest = hashlib.sha256(ascii(dataset.classes).encode())
    for sample in dataset.samples:
        digest.update(json.dumps([sample.name, sample.part, [astuple(label) for label in sample.labels]]).encode())
    return digest.hexdigest()[:8]
