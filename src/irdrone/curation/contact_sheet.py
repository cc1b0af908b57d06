"""One picture of a dataset: its object sizes, whole frames, objects close up, and leaked pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.input_rule import InputRule
from irdrone.core.resample import resample
from irdrone.curation.decoding import visit_frames
from irdrone.curation.outlines import outline
from irdrone.curation.report import Report, SizeBin
from irdrone.datasets.records import Dataset, Label, Sample
from irdrone.media.text import draw_text, line_height, shorten

Item = TypeVar("Item")

_WIDTH = 1440
_GAP = 6
_FONT = 13
_FRAME_COLUMNS, _OBJECT_COLUMNS = 6, 12
_BACKGROUND, _TEXT, _BOX, _OUTLINE = (22, 24, 28), (222, 226, 232), (255, 184, 28), (0, 225, 90)


@dataclass(frozen=True)
class _Tile:
    """A captioned picture, which `draw` makes from the sample's grey frame and a width."""

    sample: Sample
    caption: str
    draw: Callable[[np.ndarray, int], np.ndarray]


def draw_sheet(dataset: Dataset, report: Report) -> np.ndarray:
    """An RGB picture of `dataset`, every sample of which is readable. Frames look as the networks see them."""
    frames = [_whole(sample, sample.name) for sample in _spread(dataset.samples, 2 * _FRAME_COLUMNS)]
    by_name = {sample.name: sample for sample in dataset.samples}
    twins = [
        _whole(by_name[name], f"{part}: {name}")
        for leak in report.leaks
        for pair in _spread(leak.pairs, _FRAME_COLUMNS // 2)
        for part, name in ((leak.part, pair.image), (leak.source, pair.twin))
    ]
    sections = (
        ("Frames", frames, _FRAME_COLUMNS),
        ("Objects of each class, smallest to largest", _objects(dataset), _OBJECT_COLUMNS),
        ("Leaked pairs, most to least alike", twins, _FRAME_COLUMNS),
    )
    title = f"{dataset.root.name}: {report.images} images, {report.objects} objects. Objects by size in pixels:"
    strips = [_heading(title), _histogram(report.sizes)]
    for heading, tiles, columns in sections:
        if tiles:
            strips += [_heading(heading), *_rows(tiles, columns)]
    return np.vstack(strips)


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` items at even steps, the first and last among them."""
    return [items[round(at)] for at in np.linspace(0, len(items) - 1, min(count, len(items)))]


def _objects(dataset: Dataset) -> list[_Tile]:
    found = [(sample, label) for sample in dataset.samples for label in sample.labels]
    found.sort(key=lambda pair: (pair[1].xyxy[2] - pair[1].xyxy[0]) * (pair[1].xyxy[3] - pair[1].xyxy[1]))
    class_ids = sorted({label.class_id for _, label in found})
    tiles = []
    for class_id in class_ids:
        share = max(3 * _OBJECT_COLUMNS // len(class_ids), _OBJECT_COLUMNS if len(class_ids) <= 6 else 3)
        for sample, label in _spread([pair for pair in found if pair[1].class_id == class_id], share):
            width, height = boxes.sizes(np.array(label.xyxy))
            caption = f"{dataset.classes[class_id]} {width:.0f}×{height:.0f}"
            tiles.append(_Tile(sample, caption, partial(_close_up, label)))
    return tiles


def _whole(sample: Sample, caption: str) -> _Tile:
    def draw(grey: np.ndarray, width: int) -> np.ndarray:
        scale = width / max(grey.shape)
        size = max(1, round(sample.width * scale)), max(1, round(sample.height * scale))
        picture = cv2.cvtColor(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2RGB)
        for label in sample.labels:
            _box(picture, np.array(label.xyxy) * scale, clearance=3)
        return picture

    return _Tile(sample, caption, draw)


def _close_up(label: Label, grey: np.ndarray, width: int) -> np.ndarray:
    xyxy = np.array(label.xyxy, float)
    step = max(1.6 * boxes.sizes(xyxy).max(), 16) / width
    corner = boxes.centres(xyxy) - step * width / 2
    picture = cv2.cvtColor(resample(grey, corner[0], corner[1], step, width, width), cv2.COLOR_GRAY2RGB)
    _box(picture, (xyxy - np.tile(corner, 2)) / step, clearance=0)
    if label.mask:
        cv2.polylines(picture, [((outline(label.mask) - corner) / step).round().astype(np.int32)], True, _OUTLINE)
    return picture


def _box(picture: np.ndarray, xyxy: np.ndarray, clearance: int) -> None:
    x1, y1, x2, y2 = xyxy.round().astype(int).tolist()
    cv2.rectangle(picture, (x1 - clearance, y1 - clearance), (x2 + clearance, y2 + clearance), _BOX)


def _rows(tiles: Sequence[_Tile], columns: int) -> list[np.ndarray]:
    pitch = (_WIDTH - _GAP) // columns
    pictures = [np.zeros((1, 1, 3), np.uint8)] * len(tiles)
    tiles_of: dict[str, list[int]] = {}
    for index, tile in enumerate(tiles):
        tiles_of.setdefault(tile.sample.name, []).append(index)
    shared = list(tiles_of.values())

    def draw(at: int, pixels: np.ndarray) -> None:
        grey = InputRule()(pixels)
        for index in shared[at]:
            pictures[index] = tiles[index].draw(grey, pitch - _GAP)

    visit_frames([tiles[indices[0]].sample for indices in shared], draw, "drawing")
    strips = []
    for start in range(0, len(tiles), columns):
        row = pictures[start : start + columns]
        height = max(len(picture) for picture in row)
        strip = _strip(height + line_height(_FONT) + _GAP)
        for column, picture in enumerate(row):
            left = _GAP + column * pitch
            strip[: picture.shape[0], left : left + picture.shape[1]] = picture
            draw_text(strip, shorten(tiles[start + column].caption, _FONT, pitch - _GAP), left, height, _FONT, _TEXT)
        strips.append(strip)
    return strips


def _histogram(sizes: Sequence[SizeBin]) -> np.ndarray:
    line, pitch = line_height(_FONT), (_WIDTH - _GAP) // len(sizes)
    floor = 5 * line
    strip = _strip(floor + line + _GAP)
    tallest = max(1, *(size.objects for size in sizes))
    for index, size in enumerate(sizes):
        left, top = _GAP + index * pitch, floor + size.objects * (line - floor) // tallest
        strip[top:floor, left : left + pitch - _GAP] = _BOX
        draw_text(strip, str(size.objects), left, top - line, _FONT, _TEXT)
        draw_text(strip, size.span, left, floor, _FONT, _TEXT)
    return strip


def _heading(text: str) -> np.ndarray:
    size = _FONT + 4
    strip = _strip(line_height(size) + 2 * _GAP)
    draw_text(strip, shorten(text, size, _WIDTH - 2 * _GAP), _GAP, _GAP, size, _TEXT)
    return strip


def _strip(height: int) -> np.ndarray:
    return np.full((height, _WIDTH, 3), _BACKGROUND, np.uint8)
