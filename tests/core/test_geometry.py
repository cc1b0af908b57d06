import numpy as np
import pytest

from irdrone.core.resample import resample
from irdrone.core.scout_geometry import LARGEST, Window, find_peaks, pyramid, with_margin


@pytest.mark.parametrize("seed", range(30))
def test_resampling_a_ramp_gives_the_coordinates_of_pixel_centres(seed):
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:300, :320].astype(np.float32) + 0.5
    x, y, step = rng.uniform(20, 60), rng.uniform(20, 60), rng.uniform(0.2, 9)
    centres = (np.arange(20) + 0.5) * step
    np.testing.assert_allclose(resample(columns, x, y, step, 20, 12)[5], x + centres, atol=0.05)
    np.testing.assert_allclose(resample(rows, x, y, step, 12, 20)[:, 5], y + centres, atol=0.05)


def test_shrinking_dims_a_speck_and_never_skips_it():
    for column in range(40, 48):
        image = np.zeros((100, 100), np.float32)
        image[50, column] = 16
        assert resample(image, 0, 0, 4, 25, 25).sum() == pytest.approx(1)


@pytest.mark.parametrize("corner", [(-500, -500), (-5, 3), (900, 900)])
@pytest.mark.parametrize("step", [0.5, 1, 3.3])
def test_the_edge_repeats_beyond_the_image(corner, step):
    assert (resample(np.full((10, 10), 7, np.uint8), *corner, step, 8, 8) == 7).all()


@pytest.mark.parametrize("shape", [(60, 80), (256, 320), (512, 640), (1080, 1920), (2160, 3840)])
def test_the_last_copy_holds_a_target_of_half_the_frame(shape):
    scales = [scale for scale, _ in pyramid(np.zeros(shape, np.uint8))]
    assert scales[-1] * LARGEST >= max(shape) / 2 > (scales[-1] // 4) * LARGEST


def test_the_margin_pads_to_whole_cells():
    assert with_margin(np.zeros((60, 80), np.uint8)).shape == (1, 1, 68, 84)


def test_a_peak_decodes_to_its_box():
    maps = np.full((5, 6, 8), -9, np.float32)
    maps[:, 2, 5] = 0, 0.25, -0.5, np.log(2), 0
    maps[0, 2, 4] = -1
    xyxy, heat = find_peaks(maps, 0.1)
    np.testing.assert_allclose(xyxy, [[38, 12, 54, 20]], atol=1e-4)
    assert heat.tolist() == [0.5]


def test_a_flat_window_stays_flat():
    assert not Window.around(5, 5, 9, 9).cut(np.full((20, 20), 200, np.uint8), 1).any()
