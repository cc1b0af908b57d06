import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from irdrone.cli.main import main
from irdrone.media.images import write_image


@pytest.fixture(autouse=True)
def _own_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data_verb(capsys):
    """Run `irdrone data ...`, and give its exit status, output and messages."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["data", *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def view():
    """A 160×128 frame of background number `place`, with its own noise and a target that moves with `moment`."""

    def draw(place, moment=0):
        coarse = np.random.default_rng(place).uniform(40, 160, (16, 20))
        frame = cv2.resize(coarse, (160, 128), interpolation=cv2.INTER_CUBIC)
        frame += np.random.default_rng([place, moment]).normal(0, 1, frame.shape)
        frame[20:24, 10 + 3 * moment : 16 + 3 * moment] = 240
        return frame.clip(0, 255).astype(np.uint8)

    return draw


@pytest.fixture
def yolo_set():
    """Write `{"train/a.png": pixels}` as a YOLO dataset, each frame with one 16×16 box unless `rows` says otherwise."""

    def write(frames, rows=None):
        root = Path("set")
        for name, pixels in frames.items():
            image, label = root / "images" / name, (root / "labels" / name).with_suffix(".txt")
            image.parent.mkdir(parents=True, exist_ok=True)
            label.parent.mkdir(parents=True, exist_ok=True)
            write_image(image, pixels)
            label.write_text((rows or {}).get(name, "0 0.5 0.5 0.1 0.125\n"))
        return root

    return write


@pytest.fixture
def clip_set():
    """Write `{"a": [pixels, ...]}` as videos, with one box per frame."""

    def write(clips):
        root = Path("clips")
        root.mkdir()
        for name, frames in clips.items():
            video = cv2.VideoWriter(str(root / f"{name}.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 25, (160, 128), False)
            for pixels in frames:
                video.write(pixels)
            video.release()
            (root / f"{name}.txt").write_text("".join(f"{10 + 3 * index}\t20\t6\t4\n" for index in range(len(frames))))
        return root

    return write


@pytest.fixture
def results_file():
    """Write `(source, frame, detections)` rows as `detect --jsonl` does, for 160×128 frames."""

    def write(rows):
        keys = ("source", "frame", "detections")
        records = [{"time": None, "width": 160, "height": 128, **dict(zip(keys, row, strict=True))} for row in rows]
        Path("found.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return Path("found.jsonl")

    return write
