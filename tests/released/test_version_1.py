"""Files that release 0.1.0 wrote: its `bundled-fast`, and the first checkpoint of a two-step run on `write_data`."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
import torch

import irdrone
from irdrone.datasets.synthetic import scene
from irdrone.media.images import write_image
from irdrone.models.weights import load_model, read_tensors
from irdrone.training.initialisation import build_network, new_card

MODEL = Path(__file__).parent
FRAME = scene(11, drones=3, lengths_px=(16, 40))[0]
RELEASED_BOXES = [[314, 202, 344, 215], [508, 10, 543, 25], [515, 65, 544, 77]]


def write_data(root):
    """In whole numbers, so that its checksum is the same on any machine."""
    for index in range(12):
        folder, x = root / ("train" if index < 8 else "val" if index < 10 else "test"), 10 + 4 * index
        frame = (40 + np.arange(96 * 96).reshape(96, 96) * (index + 7) % 3).astype(np.uint8)
        frame[36:42, x : x + 12] = 200
        for kind in ("images", "labels"):
            (folder / kind).mkdir(parents=True, exist_ok=True)
        write_image(folder / "images" / f"{index}.png", frame)
        (folder / "labels" / f"{index}.txt").write_text(f"0 {(x + 6) / 96} {39 / 96} {12 / 96} {6 / 96}")
    return root


@pytest.mark.parametrize("runtime", [None, "onnxruntime", "torch"])
def test_it_detects_as_it_did_and_tracks(runtime, film, sprite):
    detector = irdrone.Detector(MODEL, runtime=runtime)
    assert detector.card.channels == 1
    np.testing.assert_allclose(sorted(detector(FRAME).xyxy.tolist()), RELEASED_BOXES, atol=1)
    tracker, frames = irdrone.Tracker(detector), film(25, lambda t: [(sprite, 60 + 4 * t, 80)])
    assert [it.event for t, frame in enumerate(frames) for it in tracker.update(frame, t / 25).events] == ["alert"]


def test_it_exports(tmp_path):
    irdrone.export(tmp_path / "again.onnx", MODEL)
    found = irdrone.Detector(tmp_path / "again.onnx")(FRAME)
    np.testing.assert_allclose(sorted(found.xyxy.tolist()), RELEASED_BOXES, atol=1)


def test_fine_tuning_starts_from_the_same_function_and_learns_the_residual(tmp_path):
    old, card = parent = load_model(MODEL / "model.safetensors")
    new = build_network(new_card(MODEL, card), parent, 0).eval()
    planes = torch.randint(256, (1, 68, 68, 2), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(new.propose_video(planes), old.propose(planes[None, ..., 0]), atol=1e-3, rtol=1e-3)

    assert irdrone.train(write_data(tmp_path / "data"), tmp_path / "run", model=MODEL, steps=2).channels == 2
    assert read_tensors(tmp_path / "run" / "checkpoint.safetensors")[0]["weights.video_proposer.stem.0.weight"][
        :, 1
    ].any()


def test_its_checkpoint_resumes_though_the_shipped_weights_have_changed(tmp_path):
    (path := tmp_path / "run" / "checkpoint.safetensors").parent.mkdir()
    path.write_bytes(lzma.decompress((MODEL / "checkpoint.safetensors.xz").read_bytes()))
    before, metadata = read_tensors(path)
    assert json.loads(metadata["irdrone_checkpoint"])["version"] == 1
    card = irdrone.train(write_data(tmp_path / "data"), path.parent, model="bundled-fast", steps=2, resume=True)
    assert card.training["steps"] == 2
    after, name = read_tensors(path)[0], "weights.video_proposer.stem.0.weight"
    torch.testing.assert_close(after[name][:, :1], before[name.replace("video_", "")], atol=0.02, rtol=0)
    assert 0 < after[name][:, 1].abs().max() < 0.02
