"""YOLO11-AU-IR's Tables 9 and 10: what dynamic INT8 does to a model's accuracy, speed and memory on a CPU."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from irdrone.core.console import tracked
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.evaluation.evaluate import score_frames
from irdrone.evaluation.tables import Table, figures
from irdrone.evaluation.timing import WHOLE, measure, measure_apart, store_frames
from irdrone.exporting.calibration import spread
from irdrone.exporting.export import load_source, part_of, training_patches
from irdrone.exporting.formats import open_written, write
from irdrone.research.published import DEPLOYMENTS
from irdrone.research.results import Results

FRAMES, TIMED_FRAMES, WARMUP = 100, 20, 10
# Each row's suffix, precision and runtime. The last is not the paper's, but what `irdrone train` writes.
ROWS = {
    "ONNX, float32": (".onnx", "fp32", "onnxruntime"),
    "ONNX, dynamic INT8": (".onnx", "int8-dynamic", "onnxruntime"),
    "TorchScript, float32": (".torchscript", "fp32", None),
    "TorchScript, dynamic INT8": (".torchscript", "int8-dynamic", None),
    "ONNX, calibrated INT8": (".onnx", "int8", None),
}


def deployments(
    model: str | Path, data: str | Path, split: str | Path | None, class_map: Mapping[str, str | None] | None
) -> Results:
    """Write each deployment into a private folder, score it on validation frames, and time it in a new process."""
    network, card = load_source(model)
    dataset = open_dataset(data, split, class_map)
    samples = part_of(dataset, "val", card)
    samples, patches, rows = samples[spread(len(samples), FRAMES)], training_patches(dataset, card), []
    with TemporaryDirectory() as scratch:
        pixels = (pixels for _, pixels in load_frames(samples[spread(len(samples), TIMED_FRAMES)]))
        frames = store_frames(pixels, Path(scratch))[0]
        for name, (suffix, precision, runtime) in tracked(ROWS.items(), len(ROWS), "deploying"):
            path = Path(scratch) / f"{precision}{suffix}"
            write(path, network, card, precision, patches)
            stills = ((sample, card.input_rule(pixels), None) for sample, pixels in load_frames(samples))
            scores = score_frames(open_written(path, runtime), stills, card.threshold)
            # Only TorchScript's process imports this module, and torch's memory with it.
            module = __name__ if suffix == ".torchscript" else measure.__module__
            timing = {"frames": frames, "warmup": WARMUP, "runs": len(frames)}
            cost = measure_apart(name, module, model=str(path), runtime=runtime, threads=None, **timing)
            speed = figures(1000 / cost["stages"][WHOLE]["mean_ms"], path.stat().st_size / 1e6, digits=1)
            load = figures(cost["cpu_percent"], cost["peak_memory_mb"], digits=0)
            paper = figures(*DEPLOYMENTS.get(name, (None, None)), digits=2)
            rows.append([name, cost["runtime"], *figures(scores.box_ap50, scores.box_ap), *speed, *load, *paper])
    header = [
        "Tables 9 and 10",
        "runtime",
        "AP50",
        "AP",
        "FPS",
        "file MB",
        "CPU %",
        "peak MB",
        "paper AP50",
        "paper FPS",
    ]
    notes = [
        f"Ours: {card.architecture} on this machine; COCO's box AP on {len(samples)} validation frames of "
        f"{dataset.root.name}, and whole frames a second over {len(frames)} of them. 100% is one core.",
        "The paper: YOLO11-AU-IR on a Jetson TX2's CPU, and AUVD-Seg300.",
        "torch's dynamic quantisation leaves convolutions in float32, so it changes only a network's linear layers.",
    ]
    return Results([Table(header, rows).trimmed()], notes)


if __name__ == "__main__":
    _asked = json.load(sys.stdin)
    print(json.dumps(measure(open_written(Path(_asked["model"])), _asked["frames"], _asked["warmup"], _asked["runs"])))
