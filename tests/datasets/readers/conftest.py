"""A builder of small datasets on disk."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from irdrone.datasets.opening import open_dataset

WIDTH, HEIGHT = 100, 80


class Files:
    """Writes files under `root`. Frames are 100×80."""

    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir()

    def path(self, name: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def text(self, name: str, text: str) -> Path:
        self.path(name).write_bytes(text.encode())
        return self.path(name)

    def json(self, name: str, document: object) -> Path:
        return self.text(name, json.dumps(document))

    def images(self, *names: str) -> None:
        for name in names:
            self.pixels(name, np.zeros((HEIGHT, WIDTH), np.uint8))

    def pixels(self, name: str, pixels: np.ndarray, mode: str | None = None) -> None:
        image = Image.fromarray(pixels)
        (image.convert(mode) if mode else image).save(self.path(name))

    def video(self, name: str, frames: int) -> None:
        """Frame `i` is flat, at level `20 * i`."""
        codec = cv2.VideoWriter.fourcc(*("mp4v" if name.lower().endswith(".mp4") else "MJPG"))
        writer = cv2.VideoWriter(str(self.path(name)), codec, 25, (WIDTH, HEIGHT))
        for index in range(frames):
            writer.write(np.full((HEIGHT, WIDTH, 3), 20 * index, np.uint8))
        writer.release()

    def open(self, name: str = "", **options):
        """Open the dataset, and check that doing so changed nothing in it."""
        before = self._state()
        dataset = open_dataset(self.root / name, **options)
        assert self._state() == before
        return dataset

    def boxes(self, name: str = "", **options) -> dict[str, list[tuple]]:
        """Each sample's labels, as (class, x1, y1, x2, y2)."""
        dataset = self.open(name, **options)
        return {
            sample.name: [
                (dataset.classes[label.class_id], *(round(value, 2) for value in label.xyxy)) for label in sample.labels
            ]
            for sample in dataset.samples
        }

    def parts(self, name: str = "", **options) -> dict[str, str | None]:
        return {sample.name: sample.part for sample in self.open(name, **options).samples}

    def notes(self, name: str = "", **options) -> str:
        return "\n".join(self.open(name, **options).notes)

    def _state(self) -> dict[Path, int]:
        return {path: path.lstat().st_mtime_ns for path in self.root.rglob("*")}


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path / "set")


@pytest.fixture(
    params=[
        pytest.param(lambda text: text, id="clean"),
        pytest.param(lambda text: "\ufeff" + text.replace("\n", "\r\n"), id="bom-crlf"),
        pytest.param(lambda text: text.replace("\n", "\r"), id="cr"),
        pytest.param(lambda text: "\n" + text.replace("\n", " \n\n").rstrip(), id="blank-lines"),
    ]
)
def saved(request):
    """Rewrites text as an editor might save it."""
    return request.param
