"""Timing one model, in a process of its own so that the peak memory is that model's."""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from irdrone.core.errors import InputError
from irdrone.inference.families import detect_levels, stages_of
from irdrone.inference.runtimes import open_runtime
from irdrone.inference.stages import Runtime

RULE, BEFORE, BETWEEN, AFTER, WHOLE = "input rule", "before", "between", "after", "whole frame"
_MOST_BYTES = 256 << 20
Call = tuple[str, tuple[np.ndarray, ...]]


class Stopwatch:
    """A runtime that books the time of each network, and of the steps around them, while one frame is processed.

    Attributes:
        seconds: by stage, for the latest frame. They add up to its whole time.
        calls: the networks that it ran, with their inputs.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self.name, self.card = runtime, runtime.name, runtime.card
        first, *later = self.networks = [name for name, it in stages_of(self.card).items() if not it.video]
        self._stages = [RULE, BEFORE, first, *([BETWEEN] if later else []), *later, AFTER]

    def detect(self, frame: np.ndarray) -> int:
        """Process a frame as `Detector` does, and count what was found."""
        self.seconds = dict.fromkeys(self._stages, 0.0)
        self.calls: list[Call] = []
        self._mark = time.perf_counter()
        levels = self.card.input_rule(frame)
        self._lap(RULE)
        found = detect_levels(self, levels, self.card.threshold)
        self._lap(AFTER)
        return len(found)

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        self._lap(BETWEEN if self.calls and BETWEEN in self.seconds else BEFORE)
        outputs = self._runtime.run(stage, *inputs)
        self._lap(stage)
        self.calls.append((stage, inputs))
        return outputs

    def _lap(self, stage: str) -> None:
        before, self._mark = self._mark, time.perf_counter()
        self.seconds[stage] += self._mark - before


def spread(seconds: Sequence[float]) -> dict[str, float]:
    median, p99 = np.percentile(seconds, (50, 99)).tolist()
    return {"median_ms": 1000 * median, "p99_ms": 1000 * p99, "mean_ms": 1000 * sum(seconds) / len(seconds)}


def peak_memory_mb() -> float | None:
    """This process's peak resident memory, on Linux. `getrusage` would start from that of the process that began it."""
    status = Path("/proc/self/status")
    peak = re.search(rb"VmHWM:\s*(\d+)", status.read_bytes()) if status.exists() else None
    return int(peak[1]) / 1024 if peak else None


def store_frames(frames: Iterable[np.ndarray], folder: Path) -> tuple[list[str], list[tuple[int, int]]]:
    """Save frames, so that neither making nor decoding them counts as a model's time or memory."""
    files: list[str] = []
    sizes, stored_bytes = set(), 0
    for frame in frames:
        files.append(str(folder / f"{len(files)}.npy"))
        np.save(files[-1], frame)
        sizes.add((frame.shape[1], frame.shape[0]))
        stored_bytes += frame.nbytes
        if stored_bytes >= _MOST_BYTES:
            break
    return files, sorted(sizes)


def measure(bare: Runtime, frames: list[str], warmup: int, runs: int) -> dict[str, Any]:
    """Time a model on frames in `.npy` files, which are read one at a time: first whole, then its networks alone."""
    watch = Stopwatch(bare)
    work = {}
    # Every frame is seen once beforehand, since a new number of candidates can mean compiling.
    for frame in islice(cycle(frames), max(warmup, len(frames))):
        watch.detect(np.load(frame))
        work[frame] = sum(inputs[0].size for _, inputs in watch.calls)

    laps, detections, calls = [], 0, Counter[str]()
    cpu_start, start = time.process_time(), time.perf_counter()
    for frame in islice(cycle(frames), runs):
        detections += watch.detect(np.load(frame))
        laps.append(watch.seconds | {WHOLE: sum(watch.seconds.values())})
        calls.update(stage for stage, _ in watch.calls)
    cpu_percent = 100 * (time.process_time() - cpu_start) / (time.perf_counter() - start)
    peak_mb = peak_memory_mb()

    watch.detect(np.load(sorted(frames, key=work.__getitem__)[len(frames) // 2]))
    passes = []
    for _ in range(warmup + runs):
        start = time.perf_counter()
        for stage, inputs in watch.calls:
            bare.run(stage, *inputs)
        passes.append(time.perf_counter() - start)
    return {
        "runtime": bare.name,
        "stages": {stage: spread([lap[stage] for lap in laps]) for stage in laps[0]},
        "calls_per_frame": {stage: calls[stage] / runs for stage in watch.networks},
        "detections_per_frame": detections / runs,
        "cpu_percent": cpu_percent,
        "peak_memory_mb": peak_mb,
        "forward": spread(passes[warmup:]) | {"fps": runs / sum(passes[warmup:])},
        "forward_inputs": [(stage, [array.shape for array in inputs]) for stage, inputs in watch.calls],
    }


def measure_file(
    model: str, runtime: str | None, threads: int | None, device: str = "cpu", **timing: Any
) -> dict[str, Any]:
    return measure(open_runtime(model, runtime, threads, device), **timing)


def measure_apart(label: str, module: str = __name__, **arguments: Any) -> dict[str, Any]:
    """`measure_file` in a new process. multiprocessing would bring the caller's imports, and their memory, along."""
    call = [sys.executable, "-P", "-m", module]
    done = subprocess.run(call, input=json.dumps(arguments).encode(), capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"{label}: could not be timed (status {done.returncode}) {cause}".rstrip())
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(json.dumps(measure_file(**json.load(sys.stdin))))
