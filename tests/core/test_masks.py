import numpy as np
import pytest
from pycocotools import mask as coco_mask

from irdrone.core.masks import Mask, rasterise


@pytest.mark.parametrize("seed", range(60))
def test_a_crop_encodes_as_pycocotools_encodes_the_frame(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 12, 2).tolist()
    full = rng.random((height, width)) < rng.choice([0, 0.05, 0.5, 0.95, 1])
    rle = Mask.from_full(full).to_rle(height, width)
    expected = coco_mask.encode(np.asfortranarray(full, np.uint8))
    assert rle == {"size": [height, width], "counts": expected["counts"].decode()}
    np.testing.assert_array_equal(Mask.from_rle(rle).to_full(height, width), full)


def test_a_rectangle_fills_exactly_its_pixels():
    mask = Mask.from_rle(rasterise([[2, 3, 7, 3, 7, 5, 2, 5]], 10, 12))
    assert (mask.x, mask.y, mask.pixels.shape, mask.pixels.all()) == (2, 3, (2, 5), True)
