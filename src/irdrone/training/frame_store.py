"""Decoded frames on disk, which the operating system keeps in memory as far as they fit."""

import tempfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from irdrone.core.input_rule import InputRule
from irdrone.datasets.records import Sample


class FrameStore:
    """Frames after the input rule, in a nameless file in `folder` that vanishes with the process.

    Attributes:
        checksum: of all pixels, so that a resumed run can tell that its data is the same.
    """

    def __init__(self, frames: Iterable[tuple[Sample, np.ndarray]], rule: InputRule, folder: Path) -> None:
        samples: list[Sample] = []
        self._starts = [0]
        self._shapes: list[tuple[int, ...]] = []
        self.checksum = 0
        with tempfile.TemporaryFile(dir=folder) as file:
            for sample, pixels in frames:
                levels = rule(pixels)
                file.write(levels.data)
                self.checksum = zlib.crc32(levels.data, self.checksum)
                self._starts.append(self._starts[-1] + levels.size)
                self._shapes.append(levels.shape)
                samples.append(sample)
            file.flush()
            self._bytes = np.asarray(np.memmap(file, np.uint8, "r"))
        self.samples: Sequence[Sample] = samples

    def __getitem__(self, index: int) -> np.ndarray:
        """(H, W) uint8, or (H, W, 3) where the rule kept colour; read-only."""
        return self._bytes[self._starts[index] : self._starts[index + 1]].reshape(self._shapes[index])
