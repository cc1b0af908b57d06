"""Playing labelled frames in order, as their camera gave them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from irdrone.core.input_rule import InputRule
from irdrone.datasets.frames import load_frames
from irdrone.datasets.readers.names import folder_part
from irdrone.datasets.records import Sample
from irdrone.inference.scene import MEMORY_S, SceneMemory
from irdrone.media.video import read_video, video_info

STILLS_FPS = 10.0  # Datasets keep some of a video's frames, and do not say how many.
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")
_Timed = Iterator[tuple[Sample | None, np.ndarray, float]]


def residuals(
    samples: Sequence[Sample], rule: InputRule, barred: Iterable[Sample] = (), only: Sequence[Sample] | None = None
) -> Iterator[tuple[Sample, np.ndarray]]:
    """The samples whose scene is known from the frames before them, each with its residual.

    A video is played with its unlabelled frames too, and images in the order of the last number in their names.

    Args:
        barred: frames of those videos that must not be remembered.
        only: the samples whose residuals are wanted; by default all.
    """
    wanted = {(it.path, it.frame) for it in (samples if only is None else only)}
    skipped = {(it.path, it.frame) for it in barred}
    for run in sequences(samples):
        if wanted.isdisjoint((it.path, it.frame) for it in run):
            continue
        memory = SceneMemory()
        for sample, pixels, time_s in _stills(run) if run[0].frame is None else _video(run, skipped):
            memory.update(rule.prepare(pixels), time_s)
            asked = sample is not None and (sample.path, sample.frame) in wanted
            # An image may be of another scene, which only its residual shows.
            residual = memory.residual() if asked or run[0].frame is None else None
            if sample and asked and residual is not None:
                yield sample, residual


def sequences(samples: Iterable[Sample]) -> list[list[Sample]]:
    """Each video's frames, and each run of images that differ in their number alone or in their part's folder too."""
    runs = defaultdict(list)
    for sample in samples:
        if sample.frame is not None:
            runs[sample.path, "", ""].append(sample)
        elif match := _NUMBERED.fullmatch(sample.path.stem):
            *above, outer, inner = "", "", *sample.path.parent.parts
            folder = Path(*above, *(name for name in (outer, inner) if not folder_part(name)))
            runs[folder, match[1], match[3]].append(sample)
    return [sorted(run, key=position) for run in runs.values()]


def position(sample: Sample) -> int:
    """A frame's index in its video, or the last number in its image's name."""
    return int(["0", *re.findall(r"\d+", sample.path.stem)][-1]) if sample.frame is None else sample.frame


def _stills(run: list[Sample]) -> _Timed:
    return ((sample, pixels, index / STILLS_FPS) for index, (sample, pixels) in enumerate(load_frames(run)))


def _video(run: list[Sample], skipped: set[tuple[Path, int | None]]) -> _Timed:
    path, upcoming = run[0].path, run[::-1]
    reach = MEMORY_S * video_info(path).fps
    for frame in read_video(path):
        if position(upcoming[-1]) - frame.index <= reach and (path, frame.index) not in skipped:
            yield upcoming.pop() if upcoming[-1].frame == frame.index else None, frame.pixels, frame.time_s or 0.0
            if not upcoming:
                return
