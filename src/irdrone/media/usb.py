"""USB thermal cores, which give raw counts only when asked. No physical camera has been tried.

A Lepton on a PureThermal board and a Boson offer Y16, and may add rows of telemetry. InfiRay's and Topdon's cores send
one tall YUYV frame: the picture above, and below it uint16 counts that pass for pixels.
"""

import sys

import cv2
import numpy as np

from irdrone.media.reading import swap_red_and_blue

_Y16 = cv2.VideoWriter.fourcc(*"Y16 ")
_BACKEND = {"linux": cv2.CAP_V4L2, "win32": cv2.CAP_DSHOW}.get(sys.platform, cv2.CAP_ANY)  # Those that pass on Y16.
# By a frame's width and height: how many of its rows are telemetry, and whether they come first by default.
_TELEMETRY = {(80, 63): (3, False), (160, 122): (2, False), (320, 258): (2, True), (640, 514): (2, True)}
_SENSOR_WIDTH, _SENSOR_HEIGHT = 256, 192
_STACKED_HEIGHTS = (384, 386)  # Thermal Master's P2 has two rows between the halves.


def open_device(target: str) -> cv2.VideoCapture:
    """A local camera, by its number or its path, set to send raw counts if it has them."""
    capture = cv2.VideoCapture(int(target) if target.isdigit() else target, _BACKEND)
    if _size(capture) == (_SENSOR_WIDTH, _SENSOR_HEIGHT):
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _STACKED_HEIGHTS[0])
    if not _is_stacked(capture):
        capture.set(cv2.CAP_PROP_FOURCC, _Y16)  # Other cameras keep their format.
    if _is_stacked(capture) or capture.get(cv2.CAP_PROP_FOURCC) == _Y16:
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    return capture


def sensor_pixels(capture: cv2.VideoCapture, frame: np.ndarray) -> np.ndarray:
    """The scene in a frame that `capture` gave: (H, W) uint16 counts, or else its grey or RGB picture."""
    width, height = _size(capture)
    if frame.nbytes == 2 * width * height:  # Unconverted. Its shape and type differ between systems.
        pixels = np.frombuffer(frame.tobytes(), "<u2").reshape(height, width)
        return pixels[-_SENSOR_HEIGHT:] if _is_stacked(capture) else _without_telemetry(pixels)
    return swap_red_and_blue(frame[:_SENSOR_HEIGHT] if _is_stacked(capture) else _without_telemetry(frame))


def _size(capture: cv2.VideoCapture) -> tuple[int, int]:
    return int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))


def _is_stacked(capture: cv2.VideoCapture) -> bool:
    width, height = _size(capture)
    return width == _SENSOR_WIDTH and height in _STACKED_HEIGHTS


def _without_telemetry(pixels: np.ndarray) -> np.ndarray:
    rows, first = _TELEMETRY.get((pixels.shape[1], pixels.shape[0]), (0, False))
    if not rows:
        return pixels
    # A core can be set to put them at either end. They are where the scene breaks off.
    top, bottom = (cv2.norm(pixels[at - 1], pixels[at], cv2.NORM_L1) for at in (rows, -rows))
    return pixels[rows:] if (2 * top >= bottom if first else top > 2 * bottom) else pixels[:-rows]
