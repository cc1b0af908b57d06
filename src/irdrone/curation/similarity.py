"""Finding frames that show the same view, by the correlation of their high-passed thumbnails."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from irdrone.core.input_rule import InputRule
from irdrone.curation.decoding import visit_frames
from irdrone.datasets.records import Sample

_WIDTH, _HEIGHT = 40, 32
_LENGTH = _WIDTH * _HEIGHT
_CLIP_RANK = _LENGTH * 9 // 10
_MIN_DETAIL = 0.15  # Grey levels, RMS. Rounding a smooth gradient to 8 bits leaves up to half of this.
_TILE = 1024
_SKETCH_LENGTH = 128
_SKETCH_DEVIATIONS = 5  # A pair at the threshold slips past the sketches less than once in a million.


def _quadratic_basis() -> np.ndarray:
    y, x = np.meshgrid(np.linspace(-1, 1, _HEIGHT), np.linspace(-1, 1, _WIDTH), indexing="ij")
    terms = np.stack([(x**i * y**j).ravel() for i in range(3) for j in range(3 - i)], 1)
    return np.linalg.qr(terms)[0].astype(np.float32)


_SHADING = _quadratic_basis()


@dataclass(frozen=True, eq=False)
class Survey:
    """What one pass over the pixels of N samples found.

    Attributes:
        signatures: (N, 1280) float32, as `signature` gives them; zeros for a frame that could not be read.
        readable: (N,) booleans.
        problems: one message per unreadable file.
    """

    signatures: np.ndarray
    readable: np.ndarray
    problems: list[str]


def survey(samples: Sequence[Sample]) -> Survey:
    """Decode every frame once."""
    signatures, readable = np.zeros((len(samples), _LENGTH), np.float32), np.zeros(len(samples), bool)

    def record(index: int, pixels: np.ndarray) -> None:
        signatures[index], readable[index] = signature(pixels), True

    return Survey(signatures, readable, visit_frames(samples, record, "reading frames"))


def signature(pixels: np.ndarray) -> np.ndarray:
    """A unit vector whose dot product with another frame's is their correlation. A blank frame gives zeros."""
    grey = InputRule()(pixels)
    levels = cv2.resize(grey.astype(np.float32), (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA).ravel()
    if np.ptp(levels) < 1e-3:
        return np.zeros(_LENGTH, np.float32)
    # Every clear sky has a gradient and every lens a vignette, and the filter's border would turn them into detail.
    levels = (levels - _SHADING @ (levels @ _SHADING)).reshape(_HEIGHT, _WIDTH)
    detail = (levels - cv2.GaussianBlur(levels, (0, 0), 1)).ravel()
    # Unclipped, two unrelated skies match whenever their drones happen to fall in the same cell.
    limit = np.partition(np.abs(detail), _CLIP_RANK)[_CLIP_RANK]
    detail = detail.clip(-limit, limit)
    detail -= detail.mean()
    if np.linalg.norm(detail) < _MIN_DETAIL * _LENGTH**0.5:
        # Too flat to recognise. Noise seeded by the pixels matches an exact copy and nothing else.
        seed = int.from_bytes(hashlib.sha256(grey.data).digest())
        detail = np.random.default_rng(seed).standard_normal(_LENGTH, np.float32)
    return detail / np.linalg.norm(detail)


def closest(
    signatures: np.ndarray, these: np.ndarray, those: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices in `these` that correlate above `threshold` with one in `those`, their best matches, and how well."""
    best, match = np.zeros(len(signatures), np.float32), np.zeros(len(signatures), int)
    for rows, columns, correlations in _candidates(signatures, these, those, threshold):
        highest = correlations.max(1)
        better = highest > best[rows]
        best[rows[better]], match[rows[better]] = highest[better], columns[correlations.argmax(1)[better]]
    found = np.flatnonzero(best > threshold)
    return found, match[found], best[found]


def join_similar(signatures: np.ndarray, groups: np.ndarray, threshold: float) -> np.ndarray:
    """Merge the (N,) group numbers, each below N, of any two frames that correlate above `threshold`."""
    # Imported here, so that checking a dataset does not wait for SciPy to load.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    everyone = np.arange(len(groups))
    for rows, columns, correlations in _candidates(signatures, everyone, everyone, threshold):
        row, column = np.nonzero((correlations > threshold) & (groups[rows, None] != groups[columns]))
        if len(row):
            links = np.ones(len(row), bool), (groups[rows[row]], groups[columns[column]])
            groups = connected_components(coo_array(links, shape=(len(groups),) * 2), directed=False)[1][groups]
    return groups


def _candidates(
    signatures: np.ndarray, these: np.ndarray, those: np.ndarray, threshold: float
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Row indices, column indices and exact correlations of small tiles that hold the pairs above `threshold`.

    Random projections, a tenth as long as the signatures, first rule out the rows and columns with no such pair.
    """
    sketches = signatures @ np.random.default_rng(0).standard_normal((_LENGTH, _SKETCH_LENGTH), np.float32)
    sketches /= np.maximum(np.linalg.norm(sketches, axis=1, keepdims=True), 1e-9)
    floor = float(np.tanh(np.arctanh(threshold) - _SKETCH_DEVIATIONS / _SKETCH_LENGTH**0.5))  # By Fisher's z.
    for top in range(0, len(these), _TILE):
        rows = these[top : top + _TILE]
        for left in range(top if these is those else 0, len(those), _TILE):
            columns = those[left : left + _TILE]
            likely = sketches[rows] @ sketches[columns].T > floor
            if likely.any():
                some_rows, some_columns = rows[likely.any(1)], columns[likely.any(0)]
                yield some_rows, some_columns, signatures[some_rows] @ signatures[some_columns].T
