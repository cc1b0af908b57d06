"""What tracking costs beside detection, and over a million updates: `python benchmarks/tracking_cost.py VIDEO...`.

Linux only. Run it on an idle machine.
"""

import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import irdrone
from irdrone.core import boxes
from irdrone.media.video import read_video

UPDATES, STRETCHES = 1_000_000, 5


def best_seconds(*contenders: Callable[[], object]) -> list[float]:
    """The quickest of three runs of each, taken in turns."""
    times = np.zeros((3, len(contenders)))
    for turn, index in np.ndindex(times.shape):
        start = time.perf_counter()
        contenders[index]()
        times[turn, index] = time.perf_counter() - start
    return times.min(0).tolist()


def compare(detector: irdrone.Detector, video: Path, scratch: Path) -> None:
    frames = list(read_video(video))

    def track() -> None:
        tracker = irdrone.Tracker(detector)
        for frame in frames:
            tracker.update(frame.pixels, frame.time_s)

    seconds = best_seconds(
        lambda: [detector(frame.pixels) for frame in frames],
        track,
        lambda: irdrone.detect(video, detector, jsonl=scratch),
        lambda: irdrone.track(video, detector, jsonl=scratch),
    )
    pairs = np.reshape(seconds, (2, 2)) * 1000 / len(frames)
    cells = [f"{alone:.2f} | {tracked:.2f} | {tracked / alone:.2f}" for alone, tracked in pairs]
    print(f"| {video.name} | {' | '.join(cells)} |", flush=True)


def endure(detector: irdrone.Detector) -> None:
    """Synthetic boxes: a target crosses for 8 s of every 16, among stray detections."""
    tracker, rng, classes = irdrone.Tracker(detector), np.random.default_rng(0), detector.card.classes
    print("\n| Updates so far | Median µs | 99th percentile µs | Resident MB | Alerts |\n|---|---|---|---|---|")
    times, alerts = np.ones(UPDATES // STRETCHES), 0
    for step in range(UPDATES):
        centres = [(20 + 3 * (step % 400), 200)] * (step % 400 < 200) + [rng.uniform(0, 500, 2)] * (step % 37 == 0)
        xyxy = boxes.around(np.reshape(centres, (-1, 2)), np.array([8, 6]))
        found = irdrone.Detections(xyxy, np.full(len(xyxy), 0.8), np.zeros(len(xyxy), int), None, classes, 512, 640)
        start = time.perf_counter()
        update = tracker.update_detections(found, step / 25)
        times[step % len(times)] = 1e6 * (time.perf_counter() - start)
        alerts += sum(event.event == "alert" for event in update.events)
        if (step + 1) % len(times) == 0:
            resident_mb = int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
            median, worst = np.percentile(times, [50, 99])
            print(f"| {step + 1:,} | {median:.0f} | {worst:.0f} | {resident_mb:.1f} | {alerts} |", flush=True)


if __name__ == "__main__":
    shared = irdrone.Detector()
    print("| ms a frame | `Detector` | `Tracker` | Ratio | `detect` | `track` | Ratio |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:]:
            compare(shared, Path(name), Path(folder) / "found.jsonl")
    endure(shared)
