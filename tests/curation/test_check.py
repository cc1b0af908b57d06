import json
from pathlib import Path

import numpy as np
import pytest

from irdrone.curation import similarity
from irdrone.curation.check import check_dataset
from irdrone.media.images import read_image

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"


def test_counts_sizes_and_sheet(data_verb, yolo_set, view):
    rows = {"train/1.png": "", "val/2.png": "0 0.5 0.5 0.05 0.0625\n0 0.2 0.2 0.25 0.3125\n"}
    root = yolo_set({"train/0.png": view(0), "train/1.png": view(1), "val/2.png": view(2)}, rows)
    before = sorted(root.rglob("*"))
    status, output, _ = data_verb("check", root, "--json")
    report = json.loads(output)
    assert (status, report["images"], report["objects"], report["empty_images"]) == (0, 3, 3, 1)
    assert report["parts"]["val"] == {"images": 1, "objects": 2, "empty_images": 0, "classes": {"drone": 2}}
    assert {size["from_px"]: size["objects"] for size in report["sizes"] if size["objects"]} == {8: 1, 16: 1, 32: 1}
    assert report["warnings"] == report["problems"] == report["leaks"] == []
    assert read_image("set-check.png").shape[1] == 1440
    assert check_dataset(root, sheet=True).contact_sheet == "set-check-2.png"
    assert sorted(root.rglob("*")) == before


def test_the_sheet_never_goes_into_the_dataset(data_verb, yolo_set, view, monkeypatch):
    root = yolo_set({"a.png": view(0)})
    assert data_verb("check", root, "--out", root / "report")[0] == 2
    monkeypatch.chdir(root)
    status, output, _ = data_verb("check", ".")
    assert status == 0 and "no contact sheet" in output and "missing negatives: 0 of 1" in output
    assert sorted(path.name for path in Path().iterdir()) == ["images", "labels"]


def test_every_fault_is_listed(data_verb, yolo_set, view):
    rows = {"a.png": "0 0.5 0.5 0.1 0.1\n0 0.5 0.5 0.1 0.1\n0 50 50 8 8\n", "b.png": "0 0.5 0.5\n"}
    root = yolo_set({f"{name}.png": view(place) for place, name in enumerate("abcd")}, rows)
    (root / "images/c.png").write_bytes((root / "images/c.png").read_bytes()[:2000])
    (root / "images/d.png").write_text("not a picture")
    status, output, _ = data_verb("check", root, "--json", "--out", "report")
    report = json.loads(output)
    assert status == 1 and len(report["problems"]) == 4
    for place in ("a.txt, line 3", "b.txt, line 1", "c.png", "d.png"):
        assert any(place in problem for problem in report["problems"])
    assert "frames with the same box twice: 1 (first: images/a.png)" in report["warnings"]


def test_a_leak_is_found_across_size_contrast_and_depth(data_verb, yolo_set, view):
    frames = {f"train/{place}.png": view(place) for place in range(4)}
    frames["val/dim.jpg"] = view(1, moment=9) // 2 + 30
    frames["val/deep.png"] = view(2, moment=5).repeat(2, 0).repeat(2, 1).astype(np.uint16) * 3 + 8000
    frames |= {"val/new.png": view(7), "test/new.png": view(7, moment=3)}
    status, output, _ = data_verb("check", yolo_set(frames), "--json")
    leaks = json.loads(output)["leaks"]
    assert status == 0
    assert [(leak["part"], leak["source"], leak["images"], leak["of"]) for leak in leaks] == [
        ("val", "train", 2, 3),
        ("test", "val", 1, 1),
    ]
    assert {pair["image"]: pair["twin"] for pair in leaks[0]["pairs"]} == {
        "images/val/dim.jpg": "images/train/1.png",
        "images/val/deep.png": "images/train/2.png",
    }


@pytest.mark.parametrize(("noise", "gradient"), [(0, 0), (0, 70), (2, 0), (1, 70)])
def test_plain_skies_match_only_their_exact_copies(noise, gradient):
    rng = np.random.default_rng(0)
    frames = []
    for level in range(60, 66):
        sky = level + gradient * np.linspace(0, 1, 256)[:, None] + rng.normal(0, noise, (256, 320))
        sky[40:48, 80:96] = 250  # Even with the drone in the same place.
        frames.append(sky.round().astype(np.uint8))
    signatures = np.array([similarity.signature(frame) for frame in (*frames, frames[0].copy())])
    assert np.argwhere(np.triu(signatures @ signatures.T, 1) > 0.5).tolist() == [[0, 6]]


def test_blank_frames_match_nothing():
    assert not similarity.signature(np.full((50, 70), 90, np.uint8)).any()


def test_the_prefilter_and_tiles_agree_with_brute_force(monkeypatch):
    monkeypatch.setattr(similarity, "_TILE", 64)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(150, 1280)).astype(np.float32)
    vectors = np.vstack([vectors, vectors + rng.normal(0, 0.33, vectors.shape).astype(np.float32)])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = np.flatnonzero((vectors[:150] * vectors[150:]).sum(1) > 0.95)
    assert 30 < len(expected) < 120
    found, twins, _ = similarity.closest(vectors, np.arange(150), np.arange(150, 300), 0.95)
    assert found.tolist() == expected.tolist() == (twins - 150).tolist()
    groups = similarity.join_similar(vectors, np.arange(300), 0.95)
    assert np.flatnonzero(groups[:150] == groups[150:]).tolist() == expected.tolist()
    assert len(set(groups)) == 300 - len(expected)


@pytest.mark.skipif(not (SHARED / "sidd").is_dir(), reason="SIDD is not beside the repository")
def test_a_scene_of_sidd_leaks():
    (leak,) = check_dataset(SHARED / "sidd" / "sea").leaks
    assert (leak.part, leak.source) == ("val", "train") and leak.images > leak.of / 2


def test_an_object_that_fills_the_frame_is_a_warning(yolo_set, view):
    report = check_dataset(yolo_set({"a.png": view(0), "b.png": view(1)}, {"b.png": "0 0.5 0.5 1 1"}))
    assert any("fills the frame" in warning and "1 (first: images/b.png)" in warning for warning in report.warnings)
