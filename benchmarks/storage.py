"""Score a model on a dataset's 8-bit frames stored in other ways: `python benchmarks/storage.py DATA`."""

import argparse

import numpy as np

import irdrone
from irdrone.core.input_rule import InputRule
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.evaluation.evaluate import score_frames

RNG = np.random.default_rng(0)


def narrow(grey: np.ndarray) -> np.ndarray:
    return grey.astype(np.uint16) + 7800


def spoil(frame: np.ndarray, share: float, values: list[float]) -> np.ndarray:
    count = round(share * frame.size)
    frame.flat[RNG.integers(frame.size, size=count)] = RNG.choice(values, count)
    return frame


STORAGES = {
    "as published": lambda grey: grey,
    "14-bit, 7800 to 8055": narrow,
    "14-bit, 0.1% dead pixels at 0 or 16383": lambda grey: spoil(narrow(grey), 0.001, [0, 16383]),
    "float Celsius, 5 to 25, 0.1% NaN": lambda grey: spoil(grey * np.float32(20 / 255) + 5, 0.001, [np.nan]),
    "8-bit black-hot": lambda grey: 255 - grey,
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
    for name, store in STORAGES.items():
        scores = score_frames(detector.runtime, ((sample, store(grey)) for sample, grey in frames), detector.conf)
        figures = scores.box_ap, scores.mask_ap, scores.default.recall, scores.default.precision
        print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main()
