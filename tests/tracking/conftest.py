import numpy as np
import pytest

from irdrone.datasets.pasting import lift, paste
from irdrone.datasets.synthetic import scene


@pytest.fixture(scope="session")
def sprite():
    """A synthetic drone of about 20 px, without its sky."""
    frame, (mask,) = scene(4, 1, 320, 256, (20, 20))
    tall, wide = mask.pixels.shape
    return lift(frame, np.array([mask.x, mask.y, mask.x + wide, mask.y + tall]))[0]


@pytest.fixture(scope="session")
def film():
    """Synthetic 320×256 frames with fresh noise. `pan` gives a frame's offset in the scene, and `actors` its
    (patch, x, y) centres in the picture."""

    def frames(count, actors=lambda _: [], pan=lambda _: 0, world=None):
        world = scene(7, 0, 640, 256)[0] if world is None else world
        rng = np.random.default_rng(0)
        for index in range(count):
            frame = world[:, pan(index) : pan(index) + 320]
            for patch, x, y in actors(index):
                frame = paste(frame, patch, x - patch.shape[1] // 2, y - patch.shape[0] // 2)
            yield np.clip(frame + rng.normal(0, 1.5, frame.shape), 0, 255).astype(np.uint8)

    return frames
