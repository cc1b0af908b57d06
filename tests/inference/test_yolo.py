"""The steps around a one-stage network, with a stand-in that answers by rote."""

import cv2
import numpy as np
import pytest

from irdrone.core.card import ModelCard
from irdrone.core.input_rule import InputRule
from irdrone.inference.detector import Detector
from irdrone.inference.families import detect_levels
from irdrone.pipeline.tracker import Tracker


class Rote:
    """Its one prototype is positive left of x = 24 and above y = 20 of its input."""

    name = "rote"

    def __init__(self, rows, **traits):
        self.card = ModelCard("yolo11-au-ir", ("a", "b"), **traits)
        self.rows = np.array(rows, np.float32)[None]

    def run(self, stage, images):
        self.images = images
        y, x = np.indices((images.shape[2] // 4, images.shape[3] // 4), np.float32) * 4 + 2
        prototypes = np.minimum(24 - x, 20 - y)[None, None]
        return self.rows[..., :4], self.rows[..., 4:], np.ones_like(self.rows[..., :1]), prototypes


def test_repeats_are_dropped_within_a_class_and_boxes_stay_in_the_frame():
    rows = [
        (10, 10, 30, 30, 0.6, 0),
        (11, 10, 30, 30, 0.9, 0.2),
        (11, 10, 30, 30, 0, 0.5),
        (10, 10, 20, 30, 0.4, 0),
        (38.4, -3, 55, 8.6, 0.8, 0),
        (52, 10, 60, 20, 0.99, 0),
        (0, 0, 5, 5, 0.1, 0.1),
    ]
    runtime = Rote(rows)
    found = detect_levels(runtime, np.zeros((33, 50), np.uint8), 0.25)
    assert runtime.images.shape == (1, 3, 64, 64)
    assert found.xyxy.tolist() == [[11, 10, 30, 30], [38, 0, 50, 9], [11, 10, 30, 30], [10, 10, 20, 30]]
    assert found.labels == ["a", "a", "b", "a"]
    assert found.masks[1].any()


def test_a_one_stage_model_can_be_tracked_with_in_colour(monkeypatch):
    rows = [(10, 10, 30, 30, 0.9, 0), (10, 10, 22, 30, 0.8, 0)]
    runtime = Rote(rows, input_rule=InputRule(colour=True), alert_classes=("a",))
    monkeypatch.setattr("irdrone.inference.detector.open_runtime", lambda *_: runtime)
    tracker, frames = Tracker(Detector()), np.random.default_rng(0).integers(0, 256, (30, 64, 96, 3), np.uint8)
    updates = [tracker.update(frame, index / 25) for index, frame in enumerate(frames)]
    assert len(updates[-1].found.track_id) == 1
    np.testing.assert_array_equal(runtime.images[0], frames[-1].transpose(2, 0, 1))


def test_a_frame_gives_at_most_the_best_300():
    rows = [(x, 0, x + 1, 1, (x + 1) / 400, 0) for x in range(400)]
    assert detect_levels(Rote(rows), np.zeros((1, 400), np.uint8), 0).xyxy[:, 0].tolist() == list(range(399, 99, -1))


@pytest.mark.parametrize(("size", "shrink"), [(None, 1), (64, 3), (64, 0.5)])
def test_boxes_and_masks_return_to_the_frames_pixels(size, shrink):
    frame = np.zeros((int(40 * shrink), int(64 * shrink)), np.uint8)
    found = detect_levels(Rote([(4, 2, 40, 36, 1, 0)], input_size=size), frame, 0.5)
    assert found.xyxy.tolist() == [[shrink * it for it in (4, 2, 40, 36)]]
    left, top, right, bottom = (int(shrink * it) for it in (4, 2, 24, 20))
    expected = np.zeros(frame.shape, bool)
    expected[top:bottom, left:right] = True
    assert not (found.masks[0] & ~expected).any()
    assert found.masks[0].sum() > 0.98 * expected.sum()


def test_a_huge_frame_is_seen_in_parts_and_each_target_is_found_once():
    class Blobs:
        card = ModelCard("yolo11-au-ir", ("a",))

        def run(self, stage, images):
            assert images[0, 0].size < 4.4e6
            stats = cv2.connectedComponentsWithStats(images[0, 0])[2][None, 1:].astype(np.float32)
            xyxy = np.concatenate([stats[..., :2], stats[..., :2] + stats[..., 2:4]], 2)
            ones = np.ones_like(stats[..., :1])
            return xyxy, stats[..., 2:3] / 100, ones, np.ones_like(images[:, :1, ::4, ::4], np.float32)

    # On each seam, across the edge of what a part sees, and in two corners.
    placed = [
        [1985, 100, 2015, 120],
        [300, 1495, 325, 1505],
        [2246, 1746, 2266, 1766],
        [0, 0, 9, 9],
        [3995, 2995, 4000, 3000],
    ]
    frame = np.zeros((3000, 4000), np.uint8)
    for x1, y1, x2, y2 in placed:
        frame[y1:y2, x1:x2] = 1
    found = detect_levels(Blobs(), frame, 0.01)
    assert (sorted(found.xyxy.tolist()), found.height, found.width) == (sorted(placed), 3000, 4000)
    assert [[it.x, it.y] for it in found.mask_crops] == found.xyxy[:, :2].tolist()


@pytest.mark.parametrize(("colour", "seen"), [(True, [200, 100, 0]), (False, [119] * 3)])
def test_colour_reaches_only_a_model_that_learned_it(colour, seen):
    runtime = Rote([(0, 0, 1, 1, 0, 0)], input_rule=InputRule(colour=colour))
    detect_levels(runtime, runtime.card.input_rule(np.full((9, 9, 4), (200, 100, 0, 255), np.uint8)), 0.5)
    assert runtime.images[0, :, 5, 5].tolist() == pytest.approx(seen, abs=1)
    assert runtime.card.input_rule(np.full((9, 9, 3), 7, np.uint8)).shape == (9, 9)
