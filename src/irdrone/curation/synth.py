"""A small synthetic dataset, for trying the tools with no data at hand."""

from pathlib import Path

import numpy as np

from irdrone.core.console import tracked
from irdrone.core.errors import UsageError
from irdrone.core.input_rule import MAX_PIXELS
from irdrone.curation import coco_writer
from irdrone.curation.destinations import new_folder
from irdrone.datasets.records import PARTS, Label, Sample
from irdrone.datasets.synthetic import scene
from irdrone.media.images import write_image

NOTICE = "Synthetic scenes drawn by irdrone, not recordings. Scores on them say nothing about real cameras."

_HELD_OUT_SHARE = 0.15
_MIN_SIDE = 32
# Drones per frame, repeated through each part. It starts with some, so that the smallest part has a target.
_DRONES = (2, 1, 0, 3, 1, 4, 2, 0, 1, 3)


def write_synthetic(out: str | Path, frames: int = 200, seed: int = 0, width: int = 640, height: int = 512) -> Path:
    """Write independent synthetic scenes as a COCO dataset with masks, and return its folder.

    Val and test get 15% of the frames each. A frame has up to four drones, and a fifth of the frames have none.

    Args:
        out: a new or empty folder.
        seed: the same seed gives the same files, and different seeds share no frame.
    """
    if frames < len(PARTS):
        raise UsageError(f"train, val and test need at least {len(PARTS)} frames, not {frames}")
    if seed < 0:
        raise UsageError(f"the seed is 0 or more, not {seed}")
    if min(width, height) < _MIN_SIDE or width * height > MAX_PIXELS:
        raise UsageError(f"a frame is at least {_MIN_SIDE} pixels a side and at most {MAX_PIXELS:,} in all")
    held_out = max(1, round(frames * _HELD_OUT_SHARE))
    sizes = (frames - 2 * held_out, held_out, held_out)
    plan = [(part, place) for part, size in zip(PARTS, sizes, strict=True) for place in range(size)]
    scene_seeds = np.random.default_rng(seed).integers(2**62, size=frames).tolist()

    with new_folder(Path(out)) as root:
        samples = []
        for index, (part, place) in enumerate(tracked(plan, frames, "drawing")):
            pixels, masks = scene(scene_seeds[index], _DRONES[place % len(_DRONES)], width, height)
            path = coco_writer.image_folder(root, part) / f"synthetic_{index:06}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            write_image(path, pixels)
            labels = tuple(
                Label((m.x, m.y, m.x + m.pixels.shape[1], m.y + m.pixels.shape[0]), 0, m.to_rle(height, width))
                for m in masks
            )
            samples.append(Sample(path.name, path, width, height, labels, part=part))
        coco_writer.write_labels(root, ["drone"], samples, f"{NOTICE} Seed: {seed}.")
        (root / "README.md").write_text(f"# Synthetic data\n\n{NOTICE}\n", "utf-8")
    return Path(out)
