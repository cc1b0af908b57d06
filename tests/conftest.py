import os
from pathlib import Path

import numpy as np
import pytest

import irdrone
from irdrone.cli.main import main
from irdrone.datasets.pasting import lift, paste
from irdrone.datasets.synthetic import scene


def pytest_xdist_setupnodes():
    """The workers fill the cores, so torch's own threads would only spin against them."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def detector():
    return irdrone.Detector()


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets are not beside the repository")
    return folder


@pytest.fixture
def cli(capfd):
    """Run the command in this process, and give its exit status, standard output and standard error."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capfd.readouterr()

    return run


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
