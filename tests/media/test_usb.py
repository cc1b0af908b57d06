"""USB cores, played by a stand-in for OpenCV's capture that sends frames as their drivers describe them."""

import io

import cv2
import numpy as np
import pytest

from irdrone.media.addresses import locate
from irdrone.media.decoder import Decoder


class Camera:
    """Starts in the first of `modes`, each a format's name and its frame. It converts to BGR unless told not to."""

    def __init__(self, *modes, flat=False):
        self._modes, self._mode, self._converts, self._flat = modes, modes[0], True, flat

    def get(self, name, mode=None):
        layout, frame = mode or self._mode
        sizes = {cv2.CAP_PROP_FRAME_HEIGHT: frame.shape[0], cv2.CAP_PROP_FRAME_WIDTH: frame.shape[1]}
        return float(sizes.get(name, cv2.VideoWriter.fourcc(*layout)))

    def set(self, name, value):
        if name == cv2.CAP_PROP_CONVERT_RGB:
            self._converts = bool(value)
        else:
            self._mode = next((mode for mode in self._modes if self.get(name, mode) == value), self._mode)

    def isOpened(self):
        return True

    def release(self):
        pass

    def read(self):
        layout, frame = self._mode
        data = frame.view(np.uint8).reshape(*frame.shape, 2)
        if self._converts:
            return True, cv2.cvtColor(data, cv2.COLOR_YUV2BGR_YUYV)
        return True, data.reshape(1, -1) if self._flat else frame if layout == "Y16 " else data


def counts(width, height):
    return np.random.default_rng(0).integers(18_000, 18_300, (height, width), np.uint16)


def red_picture(width, height):
    return np.tile(np.array([81, 90, 81, 240], np.uint8), (height, width // 2)).view(np.uint16)


@pytest.fixture
def first_frame(monkeypatch):
    def read(camera):
        monkeypatch.setattr(cv2, "VideoCapture", lambda *_: camera)
        return next(Decoder(io.BytesIO(), locate("0"), 60, colour=True)._frames())[0]

    return read


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    ("width", "height", "rows"), [(160, 120, 0), (160, 120, 2), (80, 60, 3), (320, 256, 2), (640, 512, 2)]
)
def test_y16_is_asked_for_and_telemetry_is_cropped(first_frame, width, height, rows, first, flat):
    telemetry = np.zeros((rows, width), np.uint16)
    telemetry[:, :30] = np.random.default_rng(0).integers(0, 2**16, 30)
    frame = np.vstack([telemetry, counts(width, height)][:: 1 if first else -1])
    camera = Camera(("YUYV", red_picture(width, height)), ("Y16 ", frame), flat=flat)
    np.testing.assert_array_equal(first_frame(camera), counts(width, height), strict=True)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(("above", "starts_short"), [(192, False), (192, True), (194, False)])
def test_infiray_and_topdon_give_their_lower_half(first_frame, above, starts_short, flat):
    modes = [("YUYV", red_picture(256, 192)), ("YUYV", np.vstack([red_picture(256, above), counts(256, 192)]))]
    camera = Camera(*modes[:: 1 if starts_short else -1], flat=flat)
    np.testing.assert_array_equal(first_frame(camera), counts(256, 192), strict=True)


def test_where_conversion_cannot_be_turned_off_they_give_their_picture(first_frame):
    camera = Camera(("YUYV", np.vstack([red_picture(256, 192), counts(256, 192)])))
    camera.set = lambda name, value: False
    pixels = first_frame(camera)
    assert (pixels.shape, pixels[..., 0].min() > 250) == ((192, 256, 3), True)


@pytest.mark.parametrize("size", [(640, 480), (256, 192)])
def test_other_cameras_keep_their_picture(first_frame, size):
    pixels = first_frame(Camera(("YUYV", red_picture(*size))))
    assert (pixels.shape, pixels[0, 0].argmax()) == ((*size[::-1], 3), 0)
