from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import torch

import irdrone
from irdrone.core import boxes
from irdrone.core.scout_geometry import Window, with_margin
from irdrone.datasets.synthetic import scene
from irdrone.inference.families import scout
from irdrone.inference.runtimes import BUNDLED
from irdrone.media.images import write_image

FRAME, MASKS = scene(11, drones=3, lengths_px=(16, 40))
RUNTIMES = ["onnxruntime", "torch", *(["openvino"] if find_spec("openvino") else [])]


def boxes_of(masks):
    return np.array([(it.x, it.y, it.x + it.pixels.shape[1], it.y + it.pixels.shape[0]) for it in masks])


def assert_found(found, masks, min_iou=0.5):
    assert len(found) == len(masks)
    assert boxes.iou(boxes_of(masks), found.xyxy).max(1).min() >= min_iou


def test_drones_are_boxed_and_outlined(detector):
    found = detector(FRAME)
    assert_found(found, MASKS, 0.6)
    assert found.labels == ["drone"] * 3
    assert found.class_id.tolist() == [0] * 3
    assert found.confidence.tolist() == sorted(found.confidence, reverse=True)
    assert detector.card.threshold <= found.confidence.min() <= found.confidence.max() <= 1
    assert (found.masks.shape, found.masks.dtype) == ((3, 512, 640), bool)
    for mask in MASKS:
        truth = mask.to_full(512, 640)
        assert max((truth & ours).sum() / (truth | ours).sum() for ours in found.masks) > 0.55


@pytest.mark.parametrize("count", [30, 100])
def test_many_drones(detector, count):
    frame, masks = scene(count, count, 640 * count // 30, 512, lengths_px=(14, 32))
    assert len(masks) == count
    assert_found(detector(frame), masks, 0.4)


@pytest.mark.parametrize(
    ("width", "height", "length"),
    [(80, 60, 12), (80, 60, 36), (161, 119, 20), (640, 512, 90), (640, 512, 160), (640, 512, 310), (3840, 2160, 14)],
)
def test_frame_and_target_sizes(detector, width, height, length):
    frame, masks = scene(2, 1, width, height, (length, length))
    assert_found(detector(frame), masks, 0.45)


def test_a_drone_half_as_wide_as_a_4k_frame(detector):
    frame, masks = scene(2, 1, 640, 360, (310, 310))
    found = detector(cv2.resize(frame, (3840, 2160)))
    assert boxes.iou(found.xyxy[:1], boxes_of(masks) * 6).item() > 0.6


def test_a_3_px_drone(detector):
    frame, masks = scene(2, 1, lengths_px=(3, 3))
    found = detector(frame)
    assert len(found) == 1
    assert np.abs(boxes.centres(found.xyxy) - boxes.centres(boxes_of(masks))).max() <= 1


@pytest.mark.parametrize(("length", "least"), [(3, 8), (5, 19)])
def test_specks_are_found_where_they_are(detector, length, least):
    scenes = (scene(seed, 1, 160, 128, (length, length)) for seed in range(20))
    offsets = np.concatenate(
        [boxes.centres(detector(it).xyxy) - boxes.centres(boxes_of(masks)) for it, masks in scenes]
    )
    assert least <= len(offsets) <= 20
    assert np.abs(offsets).max() <= 1


@pytest.mark.parametrize(
    "frame",
    [
        np.zeros((512, 640), np.uint8),
        np.full((60, 80, 3), 255, np.uint8),
        np.full((512, 640), np.nan),
        np.zeros((1, 1), np.uint16),
        np.zeros((2, 40000), np.uint8),
        np.random.default_rng(0).normal(8000, 4, (512, 640)).astype(np.uint16),
    ],
)
def test_nothing_is_found_in_nothing(detector, frame):
    found = detector(frame)
    assert (found.xyxy.shape, found.confidence.shape, found.class_id.shape) == ((0, 4), (0,), (0,))
    assert found.masks.shape == (0, *frame.shape[:2])


def test_raw_float_and_black_hot_frames(detector):
    rng = np.random.default_rng(0)
    dead = rng.random(FRAME.shape) < 0.002
    assert_found(detector(np.where(dead, 16383, FRAME.astype(np.uint16) + 7000).astype(np.uint16)), MASKS)
    assert_found(detector(np.where(dead, np.nan, FRAME * 0.1 - 10)), MASKS)
    assert_found(detector(255 - FRAME), MASKS)


@pytest.mark.parametrize("seed", range(8))
def test_boxes_and_masks_stay_inside_any_frame(seed):
    rng = np.random.default_rng(seed)
    mask = MASKS[seed % 3]
    height, width = rng.integers(9, 200, 2)
    frame = FRAME[mask.y + 2 :, mask.x + 3 :][:height, :width, None].repeat(3, 2)[:: rng.choice([1, -1]), ::-1]
    found = irdrone.Detector(conf=0, runtime="onnxruntime")(frame)
    assert len(found)
    assert (found.xyxy[:, :2] >= 0).all()
    assert (found.xyxy[:, 2:] <= frame.shape[1::-1]).all()
    for (x1, y1, x2, y2), full in zip(found.xyxy.astype(int), found.masks, strict=True):
        assert full.sum() == full[y1:y2, x1:x2].sum() > 0


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_runtimes_agree(detector, runtime):
    other = irdrone.Detector(runtime=runtime)
    ours, theirs = detector(FRAME), other(FRAME)
    assert (other.runtime.name, other.card) == (runtime, detector.card)
    first, second = np.argsort(ours.xyxy[:, 0]), np.argsort(theirs.xyxy[:, 0])
    np.testing.assert_allclose(ours.xyxy[first], theirs.xyxy[second], atol=1)
    np.testing.assert_allclose(ours.confidence[first], theirs.confidence[second], atol=0.06)


def test_the_refiner_keeps_its_boxes_in_bf16():
    from irdrone.models.weights import load_model

    refiner = load_model(BUNDLED / "model.safetensors")[0].refiner
    windows = [Window.around(*box) for box in boxes_of(MASKS).tolist()]
    inputs = torch.tensor(np.array([it.cut(FRAME, 2) for it in windows])), torch.tensor([[it.step] for it in windows])
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        rounded = refiner(*inputs).box.bfloat16()
    assert (rounded - refiner(*inputs).box).abs().max() < 0.25


@pytest.mark.parametrize("model", ["bundled", "bundled-fast"])
def test_a_drone_shape_on_top_of_a_pole_is_a_fixture_and_one_in_front_of_a_pole_is_not(model):
    detector, found = irdrone.Detector(model), {"on top": 0, "in front": 0}
    for seed in range(10):
        frame, masks = scene(seed, 1, 160, 128, (14, 20))
        x, y = boxes.centres(boxes_of(masks))[0].astype(int)
        for place, top in (("on top", y), ("in front", 0)):
            pole = np.zeros(frame.shape, np.float32)
            pole[top:, x - 1 : x + 1] = 0.25 * frame.max() + 0.75 * np.median(frame)
            found[place] += len(detector(np.maximum(frame, cv2.GaussianBlur(pole, (0, 0), 0.4).astype(np.uint8))))
    assert found["on top"] <= 3
    assert found["in front"] >= 7


def test_threads_can_share_a_detector(detector):
    frames = [scene(seed, 2, 320, 256)[0] for seed in range(4)] * 5
    with ThreadPoolExecutor(4) as pool:
        together = [found.to_records() for found in pool.map(detector, frames)]
    assert together == [detector(frame).to_records() for frame in frames]


def test_a_path_gives_what_its_array_gives(detector, tmp_path):
    write_image(tmp_path / "Кадр.PNG", FRAME)
    assert detector(str(tmp_path / "Кадр.PNG")).to_records() == detector(FRAME).to_records()
    cv2.imwritemulti(str(tmp_path / "stack.tif"), [FRAME, FRAME])
    with pytest.raises(irdrone.InputError, match="several frames"):
        detector(tmp_path / "stack.tif")


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("keep", [0, 5000])
def test_a_cut_off_model_is_named(tmp_path, runtime, keep):
    name = "model.safetensors" if runtime == "torch" else "model.onnx"
    (tmp_path / name).write_bytes((BUNDLED / name).read_bytes()[:keep])
    with pytest.raises(irdrone.InputError, match=name):
        irdrone.Detector(tmp_path, runtime=runtime)


def test_a_pickle_is_never_opened(tmp_path):
    (tmp_path / "best.pt").write_bytes(b"x")
    with pytest.raises(irdrone.InputError, match="a model is"):
        irdrone.Detector(tmp_path / "best.pt")


def test_the_bundled_files_are_small_and_say_where_they_came_from(detector):
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 10e6
    assert [source.split()[0] for source in detector.card.sources[:2]] == ["SIDD,", "Halmstad"]
    assert "irdrone train" in detector.card.commands[0]
    assert b"site-packages" not in (BUNDLED / "model.onnx").read_bytes()


@pytest.mark.parametrize("shape", [(70, 2177), (4500, 40), (2200, 2190)])
def test_tiles_give_the_maps_of_a_single_pass(shape):
    runtime = irdrone.Detector().runtime
    grey = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    whole = runtime.run("propose", with_margin(grey))[0][0]
    np.testing.assert_allclose(scout.scan(runtime, grey), whole, atol=1e-3)


def test_a_target_on_a_seam_gives_one_box():
    patch, masks = scene(3, 1, 128, 128, (20, 20))
    x, y = boxes.centres(boxes_of(masks))[0].astype(int)
    frame = np.pad(patch, ((0, 0), (1200 - x, 1072 + x)), mode="edge")
    (box,) = irdrone.Detector()(frame).xyxy
    assert box[0] < 1200 < box[2] and box[1] < y < box[3]


@pytest.mark.parametrize("runtime", [None, "onnxruntime", "torch"])
def test_the_fast_model_finds_what_the_default_does(detector, runtime):
    fast, frame = irdrone.Detector("bundled-fast", runtime=runtime), scene(0, 3, lengths_px=(16, 40))[0]
    assert (fast.card.architecture, fast.card.classes) == ("scout-fast", detector.card.classes)
    assert set(fast.card.sources) == set(detector.card.sources)
    found = fast(frame)
    assert len(found) == 3
    assert boxes.iou(found.xyxy, detector(frame).xyxy).max(1).min() > 0.8
