"""Held-out frames that have a near copy in another part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from irdrone.curation.similarity import closest
from irdrone.datasets.records import PARTS, Sample

LEAK_CORRELATION = 0.95


@dataclass(frozen=True)
class Twin:
    """A held-out frame and the one most like it in another part, by name."""

    image: str
    twin: str
    correlation: float


@dataclass(frozen=True)
class Leak:
    """`images` of the `of` frames in `part` have a near copy in `source`. `pairs` lists them, closest first."""

    part: str
    source: str
    images: int
    of: int
    pairs: list[Twin]

    def __str__(self) -> str:
        return (
            f"leak: {self.images} of {self.of} {self.part} frames have a near copy in {self.source}, "
            f"such as {self.pairs[0].image} and {self.pairs[0].twin}"
        )


def find_leaks(samples: Sequence[Sample], signatures: np.ndarray) -> list[Leak]:
    """Compare val with train, and test with both. Frames with no part count as training frames."""
    parts = np.array([sample.part or "train" for sample in samples], str)
    members = {part: np.flatnonzero(parts == part) for part in PARTS}
    leaks = []
    for part, source in (("val", "train"), ("test", "train"), ("test", "val")):
        found, twins, correlations = closest(signatures, members[part], members[source], LEAK_CORRELATION)
        pairs = [
            Twin(samples[found[at]].name, samples[twins[at]].name, round(float(correlations[at]), 4))
            for at in np.argsort(-correlations, kind="stable")
        ]
        if pairs:
            leaks.append(Leak(part, source, len(pairs), len(members[part]), pairs))
    return leaks
