"""Pictures of results: the scene with its targets marked, a zoomed inset of each beside it, and a caption below."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.media.text import Colour, can_draw, draw_text, line_height, shorten, text_width

_CLASS_COLOURS = ((255, 184, 28), (64, 208, 255), (255, 120, 200), (150, 160, 255), (255, 110, 90), (230, 230, 90))
_OUTLINE = (0, 225, 90)
_BACKGROUND = (22, 24, 28)
_TEXT = (222, 226, 232)

_MIN_SCENE_SIDE = 560
_MAX_FULL_LABELS = 8  # Past this many targets, full labels would bury the scene. The insets still have them.
_VIDEO_INSETS = 3


@dataclass(frozen=True)
class _Style:
    """Sizes in output pixels, which grow with the scene so that a 4K picture is legible when fitted to a screen."""

    font: int
    line: int
    gap: int

    @classmethod
    def for_side(cls, side: int) -> "_Style":
        unit = max(1.0, side / 1100)
        return cls(font=round(13 * unit), line=max(1, int(unit)), gap=round(6 * unit))

    @property
    def text_height(self) -> int:
        return line_height(self.font)


def annotate(
    picture: np.ndarray,
    found: Detections,
    caption: str | None = None,
    *,
    fixed_size: bool = False,
    trails: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Draw `found` on a copy of `picture`, which is enlarged by a whole factor if it is small.

    Args:
        picture: (H, W) grey or (H, W, 3) RGB, uint8.
        caption: a line to show under the scene.
        fixed_size: for video. The result's size depends on H and W alone, and the three most confident targets get
            insets. Otherwise every target gets one.
        trails: for each target, the (K, 2) points that it came along.

    Returns:
        RGB uint8, with the scene at its top-left corner.
    """
    rgb = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture
    zoom = math.ceil(_MIN_SCENE_SIDE / max(rgb.shape[:2]))
    height, width = rgb.shape[0] * zoom, rgb.shape[1] * zoom
    style = _Style.for_side(max(height, width))
    insets = min(len(found), _VIDEO_INSETS) if fixed_size else len(found)
    side, rows, columns = _grid(_VIDEO_INSETS if fixed_size else insets, height, width, style)
    step_x, step_y = side + style.gap, side + style.text_height + style.gap
    body = max(height, rows * step_y)
    panel = columns * step_x + style.gap if columns else 0

    canvas = np.full((1, width + panel, 3), _BACKGROUND, np.uint8).repeat(body + style.text_height + style.gap, 0)
    scene = canvas[:height, :width]
    scene[:] = _enlarge(rgb, zoom)
    for index, trail in enumerate(trails):
        _trail(scene, trail * zoom, found.xyxy[index] * zoom, _colour(found, index), style.line)
    _mark_scene(scene, found, zoom, style)
    for index in range(insets):
        left, top = width + style.gap + index % columns * step_x, style.gap + index // columns * step_y
        canvas[top : top + side, left : left + side] = _inset(rgb, found, index, side, style)
        draw_text(canvas, _label(found, index, side, style), left, top + side, style.font, _colour(found, index))

    summary = {0: "no targets", 1: "1 target"}.get(len(found), f"{len(found)} targets")
    left, top = canvas.shape[1] - style.gap - text_width(summary, style.font), body + style.gap // 2
    draw_text(canvas, summary, left, top, style.font, _TEXT)
    draw_text(canvas, shorten(caption or "", style.font, left - 4 * style.gap), style.gap, top, style.font, _TEXT)
    return canvas


def _grid(count: int, height: int, width: int, style: _Style) -> tuple[int, int, int]:
    """The side, rows and columns of `count` insets: as large as fit beside the scene, but never too small to read."""
    if not count:
        return 0, 0, 0
    smallest, largest, margin = 10 * style.font, 20 * style.font, style.text_height + style.gap
    rows = max(math.ceil(math.sqrt(count * height / width)), min(count, _VIDEO_INSETS))
    if height // rows - margin < smallest:  # The panel outgrows the scene, so it is kept about square.
        rows = max(height // (smallest + margin), round(math.sqrt(count * 0.7)))
    rows = max(rows, min(count, height // (largest + margin)), 1)
    columns = math.ceil(count / rows)
    return min(max(height // rows - margin, smallest), largest), math.ceil(count / columns), columns


def _mark_scene(scene: np.ndarray, found: Detections, zoom: int, style: _Style) -> None:
    # Each box stands off from its target, whose few pixels a line would cover.
    clearance = 3 * style.line
    frames = np.hstack([np.floor(found.xyxy[:, :2] * zoom) - clearance, np.ceil(found.xyxy[:, 2:] * zoom) + clearance])
    frames = frames.clip(0, [scene.shape[1], scene.shape[0]] * 2).astype(int)
    for index, frame in enumerate(frames):
        _rectangle(scene, frame, _colour(found, index), style.line)
        if found.mask_crops is not None and boxes.sizes(found.xyxy[index]).max() * zoom >= 16 * style.line:
            mask = found.mask_crops[index]
            _outline(scene, _enlarge(mask.pixels.astype(np.uint8), zoom), mask.x * zoom, mask.y * zoom, style.line)

    taken = frames
    for index, frame in enumerate(frames):
        text = _label(found, index, 16 * style.font, style) if len(found) <= _MAX_FULL_LABELS else _number(found, index)
        size = np.array([text_width(text, style.font) + style.gap, style.text_height])
        place = _free_place(frame, size, taken, frames, scene.shape)
        if place is None:
            continue
        left, top, right, bottom = place.tolist()
        scene[top:bottom, left:right] //= 4
        draw_text(scene, text, left + style.gap // 2, top, style.font, _colour(found, index))
        taken = np.vstack([taken, place])


def _trail(scene: np.ndarray, points: np.ndarray, xyxy: np.ndarray, colour: Colour, line: int) -> None:
    """A line along the points, which leaves the target itself clear."""
    x1, y1, x2, y2 = np.maximum(xyxy + np.array([-3, -3, 3, 3]), 0).astype(int)
    target = scene[y1:y2, x1:x2].copy()
    cv2.polylines(scene, [points.astype(np.int32)], False, colour, line, cv2.LINE_AA)
    scene[y1:y2, x1:x2] = target


def _free_place(
    frame: np.ndarray, size: np.ndarray, taken: np.ndarray, targets: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray | None:
    """The box for a label beside `frame` that covers least of what is `taken`; None if it would hide a whole target."""
    (x1, y1, x2, y2), (width, height) = frame, size
    above, middle = y1 - height - 1, (y1 + y2 - height) // 2
    corners = [(x1, above), (x1, y2 + 1), (x2 - width, above), (x2 - width, y2 + 1), (x2 + 1, middle)]
    corners.append((x1 - width - 1, middle))
    starts = np.clip(corners, 0, np.maximum([shape[1] - width, shape[0] - height], 0))
    places = np.hstack([starts, starts + size])
    best = places[(boxes.intersections(places, taken) / np.maximum(boxes.areas(taken), 1)).sum(1).argmin()]
    return None if (boxes.intersections(best[None], targets) > boxes.areas(targets) / 2).any() else best


def _inset(rgb: np.ndarray, found: Detections, index: int, side: int, style: _Style) -> np.ndarray:
    """A square view of one target, in which every source pixel is a block of the same size."""
    box = found.xyxy[index].astype(float)
    scale = side / max(boxes.sizes(box).max() * 1.6, 16)
    scale = math.floor(scale) if scale >= 2 else scale
    origin = np.round(boxes.centres(box) * scale - side / 2)
    columns, rows = np.floor((origin[:, None] + np.arange(side) + 0.5) / scale).astype(int)
    inset = _sample(rgb, rows, columns, _BACKGROUND)
    corners = np.round(box * scale - np.tile(origin, 2)).astype(int) + np.array([-2, -2, 2, 2]) * style.line
    _rectangle(inset, corners, _colour(found, index), style.line)
    if found.mask_crops is not None:
        mask = found.mask_crops[index]
        if mask.pixels.size:
            _outline(inset, _sample(mask.pixels.astype(np.uint8), rows - mask.y, columns - mask.x, 0), 0, 0, style.line)
    return inset


def _sample(pixels: np.ndarray, rows: np.ndarray, columns: np.ndarray, outside: Colour | int) -> np.ndarray:
    view = pixels.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    view[(rows < 0) | (rows >= pixels.shape[0])] = outside
    view[:, (columns < 0) | (columns >= pixels.shape[1])] = outside
    return view


def _enlarge(pixels: np.ndarray, zoom: int) -> np.ndarray:
    return pixels if zoom == 1 else pixels.repeat(zoom, 1).repeat(zoom, 0)


def _rectangle(canvas: np.ndarray, xyxy: np.ndarray, colour: Colour, line: int) -> None:
    """Lines just inside `xyxy`, with a dark edge outside that keeps them visible on a hot background."""
    x1, y1, x2, y2 = xyxy.tolist()
    for step in range(-1, line):
        cv2.rectangle(
            canvas, (x1 + step, y1 + step), (x2 - 1 - step, y2 - 1 - step), _BACKGROUND if step < 0 else colour
        )


def _outline(canvas: np.ndarray, mask: np.ndarray, left: int, top: int, line: int) -> None:
    """Colour the pixels just outside a uint8 mask whose corner is at `left`, `top`."""
    padded = np.pad(mask, line)
    rows, columns = np.nonzero(cv2.dilate(padded, np.ones((2 * line + 1,) * 2, np.uint8)) > padded)
    rows, columns = rows + top - line, columns + left - line
    inside = (rows >= 0) & (rows < canvas.shape[0]) & (columns >= 0) & (columns < canvas.shape[1])
    canvas[rows[inside], columns[inside]] = _OUTLINE


def _label(found: Detections, index: int, width: int, style: _Style) -> str:
    """Number, class and confidence, with the class shortened to fit `width` pixels."""
    class_id = int(found.class_id[index])
    name = found.classes[class_id] if can_draw(found.classes[class_id]) else f"class {class_id}"
    number, confidence = f"#{_number(found, index)} ", f" {found.confidence[index]:.2f}"
    return number + shorten(name, style.font, width - text_width(number + confidence, style.font)) + confidence


def _number(found: Detections, index: int) -> str:
    return str(index + 1 if found.track_id is None else found.track_id[index])


def _colour(found: Detections, index: int) -> Colour:
    return _CLASS_COLOURS[found.class_id[index] % len(_CLASS_COLOURS)]
