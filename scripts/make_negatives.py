"""Write the drone-free pictures that the bundled model trains against: `python scripts/make_negatives.py FOLDER`.

Needs scikit-image, whose wheel holds the photographs. All are CC0 or in the public domain; see `skimage.data`.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from skimage import data

from irdrone.datasets.synthetic import clutter, overlay, scene
from irdrone.media.images import write_image

PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "grass", "gravel", "rocket", "text")
SYNTHETIC_FRAMES, OVERLAID_FRAMES = 120, 40


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in PHOTOGRAPHS:
        photograph = getattr(data, name)()
        for turns in range(4):
            write_image(folder / f"{name}-{turns}.png", photograph)
            write_image(folder / f"{name}-{turns}-soft.png", cv2.GaussianBlur(photograph, (0, 0), 1.1))
            photograph = cv2.rotate(photograph, cv2.ROTATE_90_CLOCKWISE)
    for seed in range(SYNTHETIC_FRAMES):
        write_image(folder / f"synthetic-{seed}.png", clutter(seed))
    for seed in range(OVERLAID_FRAMES):
        write_image(folder / f"overlaid-{seed}.png", np.where(*overlay(seed), scene(1000 + seed, drones=0)[0]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
