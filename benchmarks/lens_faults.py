"""How often a covered or blurred lens is noticed, and how often a sound camera is taken for one.

    python benchmarks/lens_faults.py VIDEO... --sky VIDEO_OR_IMAGE...

Each video plays at five frames a second, forwards and then backwards, and is changed from the fifth second on. A pan
slides it out of the frame, sideways or downwards, to one of the skies or to a made-up flat one. A trial counts as
degraded if a fault lasts for the default `degraded_s`. The time for a thumbnail is the median over all trials.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from irdrone.core.input_rule import as_grey
from irdrone.media.images import read_image
from irdrone.media.video import VIDEO_SUFFIXES, read_video
from irdrone.pipeline.lens import LensMonitor

_FPS, _CHANGE_S, _DEGRADED_S, _LENGTH_S = 5, 5, 10, 22
Change = Callable[[np.ndarray, float], np.ndarray]


def frames_of(path: Path) -> list[np.ndarray]:
    if path.suffix not in VIDEO_SUFFIXES:
        return [as_grey(read_image(path))]
    frames = {int((it.time_s or 0) * _FPS): as_grey(it.pixels) for it in islice(read_video(path), 330)}
    return list(frames.values())


def changes(sky: np.ndarray, sideways: bool) -> dict[str, Change]:
    noise = np.random.default_rng(0).normal(0, 1, (3, *sky.shape)).astype(np.float32)

    def noisy(picture: np.ndarray | float, time_s: float, sigma: float = 2) -> np.ndarray:
        return cv2.convertScaleAbs(picture + sigma * noise[round(time_s * _FPS) % len(noise)])

    def pan(frame: np.ndarray, to: np.ndarray, share: float) -> np.ndarray:
        axis = int(sideways)
        start = round(max(1 - share, 0) * frame.shape[axis])
        return np.concatenate([to, frame], axis).take(range(start, start + frame.shape[axis]), axis)

    found: dict[str, Change] = {
        "covered": lambda _, t: noisy(110, t),
        "covered, noise of 8 levels": lambda _, t: noisy(110, t, 8),
        "covered within 3 s": lambda it, t: noisy(110 + (it - 110.0) * max(1 - t / 3, 0), t),
        "blurred by 8 px": lambda it, t: cv2.GaussianBlur(it, (0, 0), 8),
        "blurred, noise of 3 levels": lambda it, t: noisy(cv2.GaussianBlur(it, (0, 0), 8), t, 3),
        "untouched": lambda it, _: it,
        "contrast cut to a third": lambda it, _: cv2.convertScaleAbs(it, alpha=1 / 3, beta=60),
        "cut to a sky": lambda *_: sky,
    }
    for span_s in (1, 5):
        found[f"pan to a sky in {span_s} s"] = lambda it, t, span_s=span_s: pan(it, sky, t / span_s)
        found[f"pan to a flat sky in {span_s} s"] = lambda it, t, span_s=span_s: pan(it, noisy(110, t), t / span_s)
    return found


def is_degraded(frames: list[np.ndarray], change: Change, costs_s: list[float]) -> bool:
    monitor, both_ways = LensMonitor(), frames + frames[::-1]
    for index in range(_LENGTH_S * _FPS):
        frame, time_s = both_ways[index % len(both_ways)], index / _FPS
        frame = change(frame, time_s - _CHANGE_S) if time_s >= _CHANGE_S else frame
        start_s = time.thread_time()
        monitor.update(frame, time_s)
        costs_s.append(time.thread_time() - start_s)
        if monitor.fault and time_s - monitor.fault.since_s >= _DEGRADED_S:
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--sky", nargs="+", type=Path, required=True)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    skies, counts, costs_s = [frames_of(path)[0] for path in options.sky], Counter[str](), []
    for number, path in enumerate(options.videos):
        frames = frames_of(path)
        sky = cv2.resize(skies[number % len(skies)], frames[0].shape[::-1])
        for name, change in changes(sky, sideways=number % 2 == 0).items():
            counts[name] += is_degraded(frames, change, costs_s)
    for name, count in counts.items():
        print(f"{name}: degraded in {count} of {len(options.videos)}")
    print(f"a thumbnail takes {1000 * np.median(costs_s):.2f} ms")


if __name__ == "__main__":
    main()
