"""What models cost on this machine. Only architectures' names and the counts need torch."""

import os
import platform
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from irdrone.core.card import ModelCard
from irdrone.core.console import progress
from irdrone.core.errors import InputError, UsageError
from irdrone.core.input_rule import MAX_PIXELS
from irdrone.datasets.synthetic import scene
from irdrone.evaluation.tables import Table, figures
from irdrone.evaluation.timing import WHOLE, measure_apart, store_frames
from irdrone.inference.runtimes import ONNX_FILE, WEIGHTS_FILE, model_file, open_runtime
from irdrone.media.sources import find_sources, read_frames
from irdrone.research.published import PAPERS

WARMUP, RUNS = 50, 1000  # As in S-Drone-YOLO's paper.
_SIZE, _SMALLEST_SIDE = (640, 512), 32
_SCENES, _MOST_FRAMES = 10, 200


@dataclass(frozen=True)
class Cost:
    """One model's figures. Times are `median_ms`, `p99_ms` and `mean_ms`.

    Attributes:
        stages: times per frame, in the order of the work: `input rule`, `before`, each network with `between` for the
            steps among them, `after`, and last `whole frame`.
        calls_per_frame: how often each network ran.
        cpu_percent: the mean while frames were timed; 100 is one core.
        peak_memory_mb: of a process that holds this model alone; None outside Linux.
        forward: times of the networks alone, on the frame with the median amount of work, and `fps` from their mean.
        parameters: with BatchNorm folded; None without torch.
        gflops: of that forward pass; None without torch.
    """

    model: str
    random_weights: bool
    runtime: str
    stages: dict[str, dict[str, float]]
    calls_per_frame: dict[str, float]
    detections_per_frame: float
    cpu_percent: float
    peak_memory_mb: float | None
    forward: dict[str, float]
    parameters: int | None
    gflops: float | None


@dataclass(frozen=True)
class Bench:
    """The models' costs, and how they were measured. `sizes` are the frames' distinct widths and heights."""

    models: list[Cost]
    frames: int
    sizes: list[tuple[int, int]]
    synthetic: bool
    warmup: int
    runs: int
    threads: int | None
    machine: str

    def tables(self) -> list[Table]:
        """Each model's stages, then all side by side."""
        tables, rows = [], []
        for cost in self.models:
            name = f"{cost.model} (random)" if cost.random_weights else cost.model
            stages = [
                [stage, *_times(times), *figures(cost.calls_per_frame.get(stage), digits=1)]
                for stage, times in cost.stages.items()
            ]
            tables.append(Table([f"{name} on {cost.runtime}", "median ms", "99th", "calls a frame"], stages))
            size = figures(cost.parameters and cost.parameters / 1e6, cost.gflops, digits=2)
            load = figures(cost.peak_memory_mb, cost.cpu_percent, digits=0)
            forward = [*_times(cost.forward), *figures(cost.forward["fps"], digits=1)]
            rows.append([name, *size, *_times(cost.stages[WHOLE]), *load, *forward])
        header = ["Model", "M parameters", "GFLOPs", "frame ms", "99th", "peak MB", "CPU %"]
        return [*tables, Table([*header, "forward ms", "99th", "forward FPS"], rows).trimmed()]

    def notes(self) -> list[str]:
        sizes = ", ".join(f"{width}×{height}" for width, height in self.sizes[:3]) + (", ..." if self.sizes[3:] else "")
        notes = [
            f"{self.machine}; threads: {self.threads or 'one per core'}. A CPU use of 100% is one core.",
            f"{'Synthetic frames' if self.synthetic else 'Frames'}: {self.frames}, of {sizes}. "
            f"Warm-up runs: {self.warmup}; timed runs: {self.runs:,}.",
            "A forward pass is the networks alone, and its FPS is one over the mean time.",
        ]
        if any(cost.random_weights for cost in self.models):
            notes.append("Random weights are in float32 and find nothing, so later steps and the refiner have no work.")
        if any(cost.parameters is None for cost in self.models):
            notes.append("Parameters and GFLOPs are counted where the train extra is installed.")
        return notes


def bench(
    models: str | Path | Sequence[str | Path] = (),
    *,
    ablation: str | None = None,
    sources: str | Path | Sequence[str | Path] = (),
    size: tuple[int, int] | None = None,
    runtime: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
    warmup: int = WARMUP,
    runs: int = RUNS,
) -> Bench:
    """Time models stage by stage and by their forward pass, one after another, each in a new process.

    Args:
        models: what `Detector` takes, or names from `list_models`, which get random weights and one class. By default
            the bundled model.
        ablation: a paper's model, to add each row of its ablation.
        sources: images, videos, folders or globs, whose first frames are used. By default synthetic scenes.
        size: the synthetic scenes' width and height; by default 640×512.
    """
    if warmup < 0 or runs < 1:
        raise UsageError(f"warmup must be at least 0 and runs at least 1, not {warmup} and {runs}")
    if ablation is not None and ablation not in PAPERS:
        raise UsageError(f"the ablation is that of {' or '.join(PAPERS)}, not {ablation!r}")
    runtime = runtime or ("torch" if device == "cuda" else None)
    given = [(model, _is_name(model, runtime)) for model in _listed(models)]
    given += [(row.model, True) for row in PAPERS[ablation].rows] if ablation else []
    given = given or [("bundled", False)]
    for model, is_name in given:  # A bad file or option is better found now than after minutes of work.
        open_runtime(None if is_name else model, runtime, threads, device)

    costs = []
    with TemporaryDirectory() as scratch, progress(len(given)) as report:
        frames, sizes = store_frames(islice(_frames(_listed(sources), size), min(runs, _MOST_FRAMES)), Path(scratch))
        for done, (model, is_name) in enumerate(given):
            report(done, model)
            path = _with_random_weights(model, runtime, Path(scratch)) if is_name else model
            card = open_runtime(path, runtime, threads).card
            measured = measure_apart(
                model,
                model=path,
                frames=frames,
                runtime=runtime,
                threads=threads,
                device=device,
                warmup=warmup,
                runs=runs,
            )
            parameters, gflops = _counts(card, measured.pop("forward_inputs"))
            costs.append(Cost(model, is_name, parameters=parameters, gflops=gflops, **measured))
    machine = f"{platform.system()} on {platform.machine()}; CPUs: {os.cpu_count()}; device: {device}"
    return Bench(costs, len(frames), sizes, not _listed(sources), warmup, runs, threads, machine)


def _listed(items: str | Path | Sequence[str | Path]) -> list[str]:
    return [str(item) for item in ([items] if isinstance(items, str | Path) else items)]


def _times(times: dict[str, float]) -> list[str]:
    return figures(times["median_ms"], times["p99_ms"], digits=2)


def _is_name(model: str, runtime: str | None) -> bool:
    """Whether this is an architecture's name. A model that exists under that name comes first."""
    try:
        model_file(model, WEIGHTS_FILE if runtime == "torch" else ONNX_FILE)
    except InputError as error:
        if not re.fullmatch(r"[\w-]+", model):
            raise
        if not find_spec("torch"):
            raise UsageError(f"{error}; architectures' names need the train extra: pip install '.[train]'") from error
        from irdrone.models.architectures import ARCHITECTURES

        if model not in ARCHITECTURES:
            raise UsageError(f"{error}, nor is it a name that `irdrone models` lists") from error
        return True
    return False


def _frames(sources: list[str], size: tuple[int, int] | None) -> Iterator[np.ndarray]:
    if sources:
        if size:
            raise UsageError("a size is for synthetic scenes; the sources' frames keep their own")
        return (frame.pixels for path in find_sources(sources) for frame in read_frames(path))
    width, height = size or _SIZE
    if min(width, height) < _SMALLEST_SIDE or width * height > MAX_PIXELS:
        raise UsageError(f"a scene has sides of at least {_SMALLEST_SIDE} and at most {MAX_PIXELS:,} pixels")
    longest_px = min(48, min(width, height) / 3)
    return (scene(seed, 1, width, height, (10, longest_px))[0] for seed in range(_SCENES))


def _with_random_weights(name: str, runtime: str | None, folder: Path) -> str:
    from irdrone.exporting.tracing import save_onnx, trace
    from irdrone.models.architectures import ARCHITECTURES
    from irdrone.models.weights import save_model
    from irdrone.training.initialisation import build_network, new_card

    card = replace(new_card(name, None), classes=("drone",), masks=ARCHITECTURES[name].masks)
    network = build_network(card, None, seed=0).eval()
    for parameter in network.parameters():
        parameter.data[parameter == 0] = 0.01  # A runtime may leave out what is added to, or multiplied by, zero.
    if runtime == "torch":
        save_model(folder / WEIGHTS_FILE, network, card)
    else:
        save_onnx(folder / ONNX_FILE, trace(network, card), card)
    return str(folder)


def _counts(card: ModelCard, inputs: list[Any]) -> tuple[int | None, float | None]:
    if not find_spec("torch"):
        return None, None
    from irdrone.models.architectures import ARCHITECTURES, network_for
    from irdrone.models.catalogue import count_gflops, folded_parameters

    if card.architecture not in ARCHITECTURES:  # An ONNX file from a newer irdrone still runs.
        return None, None
    network = network_for(card).eval()
    return folded_parameters(network), count_gflops(network, inputs)
