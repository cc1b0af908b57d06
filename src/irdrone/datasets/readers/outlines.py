"""Checked masks from polygons and run lengths. pycocotools trusts its input, and can crash on a damaged one."""

from collections.abc import Sequence
from typing import Any

from irdrone.core.masks import Rle, compress_runs, rasterise
from irdrone.datasets.readers.reading import Size
from irdrone.datasets.readers.text import LabelError, number, whole


def from_polygons(polygons: Sequence[Any], size: Size) -> Rle:
    """The union of polygons, each x0, y0, x1, y1, ... in pixels."""
    width, height = size
    checked = []
    for polygon in polygons:
        if not isinstance(polygon, list) or len(polygon) < 6 or len(polygon) % 2:
            raise LabelError(f"a polygon is a flat list of x and y for three points or more, not {polygon!r:.60}")
        points = [number(value, "polygon value") for value in polygon]
        xs, ys = points[::2], points[1::2]
        if min(xs) < -width or max(xs) > 2 * width or min(ys) < -height or max(ys) > 2 * height:
            raise LabelError(f"a polygon reaches far outside the {width}×{height} frame")
        checked.append(points)
    return rasterise(checked, height, width)


def from_rle(rle: dict[str, Any], size: Size) -> Rle:
    """COCO's run-length encoding, compressed or not."""
    width, height = size
    stated, counts = rle.get("size"), rle.get("counts")
    if not isinstance(stated, list) or [number(value, "RLE size") for value in stated] != [height, width]:
        raise LabelError(f"the RLE's size is {stated!r:.40}, but the frame's height and width are {[height, width]}")
    if not isinstance(counts, str | list):
        raise LabelError("the RLE has no `counts`")
    runs = [whole(run, "RLE run") for run in (_expand(counts) if isinstance(counts, str) else counts)]
    if sum(runs) != width * height:
        raise LabelError(f"the RLE covers {sum(runs)} pixels, but the frame has {width * height}")
    return compress_runs(runs, height, width)


def _expand(counts: str) -> list[int]:
    """Each character holds five bits and a carry-on flag. From the fourth, a run is relative to the one two before."""
    runs: list[int] = []
    value = shift = 0
    for character in counts:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift > 30:
            raise LabelError("the RLE's `counts` is damaged")
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs
