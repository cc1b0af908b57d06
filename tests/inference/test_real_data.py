import cv2
import numpy as np
import pytest

from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.evaluation.evaluate import score_frames


def test_validation_accuracy_holds_and_raw_copies_keep_their_recall(detector, real_data):
    frames, rule = list(load_frames(partition(open_dataset(real_data / "sidd")).val)), detector.card.input_rule
    plain = score_frames(detector.runtime, ((sample, rule(rgb), None) for sample, rgb in frames), detector.conf)
    assert (plain.box_ap, plain.mask_ap) == pytest.approx((0.632, 0.534), abs=0.012)

    dead = np.random.default_rng(0).random((512, 640)) < 0.001
    for store in (lambda grey: np.where(dead, 16383, grey + 7000), lambda grey: np.where(dead, np.nan, grey / 12 + 5)):
        greys = ((sample, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.uint16)) for sample, rgb in frames)
        copies = ((sample, rule(store(grey)), None) for sample, grey in greys)
        assert score_frames(detector.runtime, copies, detector.conf).default.recall > plain.default.recall - 0.03
