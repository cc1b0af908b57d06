"""Score a model on a dataset's 8-bit frames stored in other ways, or degraded: `python benchmarks/storage.py DATA`."""

import argparse
from dataclasses import replace
from itertools import starmap

import cv2
import numpy as np

import irdrone
from irdrone.core.input_rule import InputRule
from irdrone.core.resample import shrink
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.datasets.records import Sample
from irdrone.evaluation.evaluate import score_frames

RNG = np.random.default_rng(0)
# An ironbow palette's colours at even steps: black, blue, purple, red, orange, yellow, white.
IRON = [(0, 0, 0), (32, 0, 140), (145, 0, 155), (215, 50, 90), (245, 125, 0), (255, 205, 10), (255, 255, 255)]


def narrow(grey: np.ndarray) -> np.ndarray:
    return grey.astype(np.uint16) + 7800


def spoil(frame: np.ndarray, share: float, values: list[float]) -> np.ndarray:
    count = round(share * frame.size)
    frame.flat[RNG.integers(frame.size, size=count)] = RNG.choice(values, count)
    return frame


def ironbow(grey: np.ndarray) -> np.ndarray:
    palette = [np.interp(range(256), np.linspace(0, 255, len(IRON)), channel) for channel in zip(*IRON, strict=True)]
    return np.rint(palette).astype(np.uint8).T[grey]


def noisy(grey: np.ndarray, deviation: float, shape: tuple[int, ...]) -> np.ndarray:
    return np.clip(np.rint(grey + RNG.normal(0, deviation, shape)), 0, 255).astype(np.uint8)


def jpeg(grey: np.ndarray) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], cv2.IMREAD_UNCHANGED)


def halved(sample: Sample, grey: np.ndarray) -> tuple[Sample, np.ndarray]:
    """Masks are dropped, as a few pixels cannot be halved."""
    labels = tuple(replace(it, xyxy=tuple(side / 2 for side in it.xyxy), mask=None) for it in sample.labels)
    return replace(sample, width=sample.width // 2, height=sample.height // 2, labels=labels), shrink(grey, 2)


STORAGES = {
    "as published": lambda grey: grey,
    "14-bit, 7800 to 8055": narrow,
    "14-bit, 0.1% dead pixels at 0 or 16383": lambda grey: spoil(narrow(grey), 0.001, [0, 16383]),
    "float Celsius, 5 to 25, 0.1% NaN": lambda grey: spoil(grey * np.float32(20 / 255) + 5, 0.001, [np.nan]),
    "8-bit black-hot": lambda grey: 255 - grey,
    "ironbow": ironbow,
    "inferno": lambda grey: cv2.applyColorMap(grey, cv2.COLORMAP_INFERNO)[..., ::-1],
    "noise, deviation 5 levels": lambda grey: noisy(grey, 5, grey.shape),
    "column stripes, deviation 3 levels": lambda grey: noisy(grey, 3, grey.shape[1:]),
    "blur, deviation 1 px": lambda grey: cv2.GaussianBlur(grey, (0, 0), 1),
    "JPEG quality 40": jpeg,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset with the model's classes")
    parser.add_argument("--model")
    parser.add_argument("--part", default="test", choices=["val", "test"])
    arguments = parser.parse_args()
    detector = irdrone.Detector(arguments.model)
    samples = getattr(partition(open_dataset(arguments.data)), arguments.part)
    frames = [(sample, InputRule()(pixels)) for sample, pixels in load_frames(samples)]
    print("| Stored as | Box AP | Mask AP | Recall | Precision |\n|---|---|---|---|---|")
    copies = {name: lambda sample, grey, store=store: (sample, store(grey)) for name, store in STORAGES.items()}
    for name, copy in (copies | {"half resolution": halved}).items():
        stored = ((sample, detector.card.input_rule(pixels), None) for sample, pixels in starmap(copy, frames))
        scores = score_frames(detector.runtime, stored, detector.conf)
        figures = scores.box_ap, scores.mask_ap, scores.default.recall, scores.default.precision
        print(f"| {name} | {' | '.join('' if it is None else f'{it:.3f}' for it in figures)} |", flush=True)


if __name__ == "__main__":
    main()
