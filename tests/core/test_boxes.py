import numpy as np
import pytest
from pycocotools import mask as coco_mask

from irdrone.core import boxes


def random_boxes(rng, count):
    return boxes.around(rng.uniform(0, 60, (count, 2)), rng.uniform(1, 30, (count, 2)))


@pytest.mark.parametrize("seed", range(10))
def test_iou_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    a, b = random_boxes(rng, 7), random_boxes(rng, 5)
    xywh = [np.hstack([item[:, :2], boxes.sizes(item)]) for item in (a, b)]
    np.testing.assert_allclose(boxes.iou(a, b), coco_mask.iou(*xywh, [0] * 5), atol=1e-9)


@pytest.mark.parametrize("count", [0, 1, 2, 10, 60])
def test_nms_keeps_what_a_plain_greedy_pass_keeps(count):
    rng = np.random.default_rng(count)
    xyxy, scores = random_boxes(rng, count), rng.random(count)
    expected = []
    for index in np.argsort(-scores):
        if (boxes.iou(xyxy[[index]], xyxy[expected]) <= 0.3).all():
            expected.append(index)
    assert boxes.nms(xyxy, scores, 0.3).tolist() == expected
