import cv2
import numpy as np

from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.evaluation.evaluate import score_frames


def test_the_card_tells_the_truth_and_raw_copies_keep_their_recall(detector, real_data):
    frames = list(load_frames(partition(open_dataset(real_data / "sidd")).val))
    plain = score_frames(detector.runtime, frames, detector.conf)
    stated = detector.card.training["validation"]
    assert abs(plain.box_ap - stated["box_ap"]) < 0.015
    assert abs(plain.mask_ap - stated["mask_ap"]) < 0.015

    dead = np.random.default_rng(0).random((512, 640)) < 0.001
    greys = ((sample, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.uint16)) for sample, pixels in frames)
    raw = score_frames(
        detector.runtime, ((it, np.where(dead, 16383, grey + 7000)) for it, grey in greys), detector.conf
    )
    assert raw.default.recall > plain.default.recall - 0.03
