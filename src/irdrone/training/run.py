"""A training run from start to finish."""

import hashlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from irdrone.core.card import ModelCard
from irdrone.core.console import say
from irdrone.core.errors import InputError, UsageError
from irdrone.curation.destinations import refuse_inside
from irdrone.datasets.readers.layouts import root_of
from irdrone.inference.runtimes import ONNX_FILE, SHIPPED, WEIGHTS_FILE
from irdrone.inference.torch_runtime import TorchRuntime
from irdrone.models.architectures import ARCHITECTURES
from irdrone.training.checkpoint import CHECKPOINT_FILE, RunState, load_checkpoint
from irdrone.training.data import gather
from irdrone.training.distributed import distributed_context
from irdrone.training.families import trainer_of, validate
from irdrone.training.initialisation import build_network, load_parent, load_teacher, new_card, student_card
from irdrone.training.loop import Loop
from irdrone.training.recipe import choose_recipe
from irdrone.training.release import release
from irdrone.training.scout.label_completion import complete_labels

Paths = str | Path | Sequence[str | Path]


def train(
    data: Paths,
    out: str | Path,
    *,
    model: str | Path,
    teacher: str | Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    recipe: str = "crop",
    epochs: int | None = None,
    batch: int | None = None,
    size: int | None = None,
    split: Paths = (),
    class_map: Mapping[str, str | None] | None = None,
    negatives: Paths = (),
    credit: str | Sequence[str] = (),
    rate: float | None = None,
    seed: int = 0,
    device: str | None = None,
    resume: bool = False,
) -> ModelCard:
    """Train on one dataset or a mix, write the run into the folder `out`, and return the new model's card.

    Args:
        model: a name from `list_models` for random weights; `bundled`, a run's folder or a `.safetensors` file to
            fine-tune.
        teacher: a trained `scout`. The model takes its refiner, and learns only a proposer, with its help.
        minutes: training time, without loading and the final export; 30 if the crop recipe has no budget.
        steps: a budget in steps instead, with which a CPU run repeats and resumes exactly.
        recipe: `crop`, or `paper` for the published settings of the papers' models.
        epochs, batch, size: replace the paper recipe's length, images per step and process, and input size.
        split: CSV files that replace the datasets' own splits; the Nth belongs to the Nth dataset.
        class_map: new names for classes; None makes one background.
        negatives: images, videos or folders that hold no target.
        credit: the data's sources and terms, for the card.
        rate: the peak learning rate.
        device: `cpu` or `cuda`; by default CUDA where there is one.
        resume: go on with the run in `out`, which must have had the same data and settings.
    """
    out, datasets, splits, empties = Path(out), _paths(data), _paths(split), _paths(negatives)
    credits = [credit] if isinstance(credit, str) else list(credit)
    parent = load_parent(model)
    card = new_card(model, parent and parent[1])
    taught = load_teacher(teacher, card) if teacher else None
    if taught:
        card = student_card(card, taught[1])
    trained, trainer = taught or parent, trainer_of(card)
    architecture, changes = ARCHITECTURES[card.architecture], {"epochs": epochs, "batch": batch, "size": size}
    plan = choose_recipe(
        recipe, architecture.family, bool(parent), minutes=minutes, steps=steps, rate=rate, seed=seed, **changes
    )
    rule = replace(card.input_rule, colour=bool(plan.paper))
    card = replace(card, input_rule=rule, input_size=plan.paper.size if plan.paper else None)
    _claim(out, datasets, resume)

    with distributed_context(device) as context:
        training_data = gather(datasets, splits, class_map or {}, empties, card, out)
        if context.is_main:
            for note in training_data.notes:
                say(note)
        labeller = TorchRuntime(*trained) if trained and trainer.completes_labels else None
        labels = complete_labels(training_data.store, training_data.trainable, labeller)
        options: dict[str, Any] = {"model": [model], "teacher": [teacher], "minutes": [plan.minutes], "steps": [steps]}
        options |= {"recipe": [recipe if plan.paper else None]} | {name: [value] for name, value in changes.items()}
        options |= {"split": splits, "negatives": empties}
        options |= {"class-map": [f"{old}={new or ''}" for old, new in (class_map or {}).items()]}
        options |= {"rate": [rate], "seed": [seed or None], "credit": credits, "out": [out]}
        sources = credits or [f"{path.resolve().name}: terms not stated" for path in (*datasets, *empties)]
        card = replace(
            card,
            classes=training_data.classes,
            alert_classes=_alert_classes(training_data.classes),
            masks=card.masks if taught else architecture.masks and any(it.mask for frame in labels for it in frame),
            sources=tuple(dict.fromkeys([*card.sources, *sources])),
            commands=(*card.commands, _command(datasets, options, context.size)),
        )

        if not context.all_equal(training_data.checksum()):
            raise InputError("the processes of this run were given different data")
        network = build_network(card, parent, seed, taught)
        settings = {**asdict(plan), "data checksum": training_data.checksum(), "processes": context.size}
        settings["starting model"] = _identity(model, parent[0]) if parent else card.architecture
        settings |= {"teacher": _identity(teacher, taught[0])} if taught else {}
        network.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        task, optimiser, plan = trainer.build_task(
            network, card, training_data, labels, plan, context, taught and taught[0]
        )
        loop = Loop(task, optimiser, partial(validate, optimiser.result, card, training_data), plan, context, out)
        state = RunState(settings)
        if resume and (out / CHECKPOINT_FILE).exists():
            state, tensors = load_checkpoint(out / CHECKPOINT_FILE, settings)
            loop.restore(tensors)
            if context.is_main:
                say(f"resuming at step {state.step}")
        loop.run(state, score_start=parent is not None and set(card.classes) <= set((taught or parent)[1].classes))

    if context.is_main:
        spent = {"steps": state.step, "minutes": round(state.seconds / 60, 1), "device": context.device.type}
        spent |= {"datasets": list(training_data.fingerprints), "validation": state.validations[state.best]}
        card = release(network, replace(card, training=spent), training_data, out)
        say(f"wrote {out / ONNX_FILE} and {out / WEIGHTS_FILE}, with a threshold of {card.threshold}")
        if not card.training["validation"]["step"]:
            say("warning: training did not beat the starting weights on validation, so those were kept")
        if not card.training["validation"]["f1"]:
            say("warning: this model finds no validation target; check the labels, or train for longer")
    return card


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | Path) else [Path(path) for path in given]


def _alert_classes(classes: tuple[str, ...]) -> tuple[str, ...]:
    harmless = ("airplane", "bird", "helicopter")
    return ("drone",) if "drone" in classes else tuple(name for name in classes if name not in harmless)


def _claim(out: Path, datasets: Sequence[Path], resume: bool) -> None:
    """Make the run's folder, unless that would lose an earlier run or write into a dataset."""
    if not datasets:
        raise UsageError("there is no dataset to train on")
    for path in datasets:
        refuse_inside(out, root_of(path.resolve()))
    used = any((out / name).exists() for name in (CHECKPOINT_FILE, ONNX_FILE, WEIGHTS_FILE))
    if used and not resume:
        raise UsageError(f"{out}: already holds a run; go on with it by --resume, or choose another --out")
    # A run that was stopped while it loaded has a folder and nothing in it yet.
    if resume and not (out / CHECKPOINT_FILE).exists() and (used or not out.is_dir()):
        raise UsageError(f"{out}: holds no checkpoint to resume")
    out.mkdir(parents=True, exist_ok=True)


def _command(datasets: Sequence[Path], options: Mapping[str, Any], processes: int) -> str:
    start = ["torchrun", "--nproc-per-node", processes, "-m", "irdrone"] if processes > 1 else ["irdrone"]
    flags = [word for name, values in options.items() for it in values if it is not None for word in (f"--{name}", it)]
    return shlex.join(map(str, [*start, "train", *datasets, *flags]))


def _identity(model: str | Path | None, network: torch.nn.Module) -> str:
    """A shipped model goes by its name, so that a run can be resumed after an upgrade; any other by its weights."""
    if model in SHIPPED:
        return str(model)
    return hashlib.sha256(b"".join(value.numpy().tobytes() for value in network.state_dict().values())).hexdigest()[:12]
