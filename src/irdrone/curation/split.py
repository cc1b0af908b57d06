"""Making split files whose held-out frames are new to the model."""

import csv
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from irdrone.core.errors import InputError, UsageError
from irdrone.core.files import replacing
from irdrone.curation import dealing
from irdrone.curation.destinations import refuse_existing, refuse_inside
from irdrone.curation.leakage import find_leaks
from irdrone.curation.similarity import survey
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.records import PARTS, Sample

DEFAULT_SHARES = (70.0, 15.0, 15.0)
_METHODS = ("similarity", "recording", "time")


@dataclass(frozen=True)
class Split:
    """What `split_dataset` wrote.

    Attributes:
        files: each CSV file, with the number of frames in each of its parts.
        notes: how frames were grouped, and what the reader assumed.
        problems: one message per unreadable file, whose frames are in no part.
    """

    files: dict[Path, dict[str, int]]
    notes: list[str]
    warnings: list[str]
    problems: list[str]


def split_dataset(
    data: str | Path,
    out: str | Path,
    *,
    shares: Sequence[float] | None = None,
    folds: int | None = None,
    by: str = "similarity",
    seed: int = 0,
    split: str | Path | None = None,
    class_map: Mapping[str, str | None] | None = None,
) -> Split:
    """Deal all frames out afresh, whatever their published parts, and write the result as a CSV file for `--split`.

    Args:
        data, split, class_map: as for `open_dataset`. Only the frames that `split` lists are dealt.
        out: a new file outside the dataset.
        shares: of train, val and optionally test, in any unit; by default 70, 15 and 15.
        folds: in place of `shares`, write `NAME-1.csv` to `NAME-K.csv`, with each frame in the test part of one.
        by: `similarity` keeps recordings and near copies together, `recording` keeps recordings together and reads
            no pixels, and `time` cuts every recording into consecutive stretches.

    Raises:
        InputError: a label is bad, or there are too few groups to fill the parts.
    """
    if by not in _METHODS:
        raise UsageError(f"a split is by {', '.join(_METHODS[:-1])} or {_METHODS[-1]}, not {by!r}")
    if seed < 0:
        raise UsageError(f"the seed is 0 or more, not {seed}")
    dataset = open_dataset(data, split, class_map)
    samples: Sequence[Sample] = dataset.samples
    fractions, plans = _plan(Path(out), shares, folds, len(samples))
    for path in plans:
        refuse_inside(path, dataset.root)
        refuse_existing(path)
    if by == "recording" and not any(sample.recording for sample in samples):
        raise UsageError(f"{data}: this layout does not tell recordings apart; split it by similarity")

    signatures, problems = None, []
    if by != "recording":
        frames = survey(samples)
        samples = [sample for sample, good in zip(samples, frames.readable, strict=True) if good]
        signatures, problems = frames.signatures[frames.readable], frames.problems
        if not samples:
            raise InputError(f"no frame can be read; the first fault is {problems[0]}")
    if by == "time":
        dealt, how = dealing.deal_stretches(samples, fractions), "each recording or folder is cut into stretches"
    else:
        dealt, how = dealing.deal_groups(samples, signatures, fractions, seed)

    files, warnings = {}, []
    if dealing.fill(dealt, fractions) < dealing.FAIR:
        warnings.append("the groups are too few or too large to come near the shares")
    for path, parts in plans.items():
        assigned = [replace(sample, part=parts[index]) for sample, index in zip(samples, dealt, strict=True)]
        _write(path, assigned)
        sizes = Counter(sample.part for sample in assigned)
        files[path] = {part: sizes[part] for part in PARTS if part in parts}
        labelled = {sample.part for sample in assigned if sample.labels}
        warnings += [f"{path}: the {part} part has no objects" for part in files[path] if part not in labelled]
        if signatures is not None:
            warnings += [f"{path}: {leak}" for leak in find_leaks(assigned, signatures)]
    return Split(files, [*dataset.notes, how], warnings, problems)


def _plan(
    out: Path, shares: Sequence[float] | None, folds: int | None, frames: int
) -> tuple[np.ndarray, dict[Path, list[str]]]:
    """The fraction of the frames in each pile, and the part that each file makes of each pile."""
    if out.suffix.lower() != ".csv":
        raise UsageError(f"{out}: a split file's name ends in .csv")
    if folds is not None:
        if shares is not None:
            raise UsageError("give shares or folds, not both")
        if not 2 <= folds <= frames:
            raise UsageError(f"the number of folds is from 2 to the number of frames ({frames}), not {folds}")
        return np.full(folds, 1 / folds), {
            out.with_stem(f"{out.stem}-{fold + 1}"): ["test" if pile == fold else "train" for pile in range(folds)]
            for fold in range(folds)
        }
    shares = DEFAULT_SHARES if shares is None else shares
    if len(shares) not in (2, 3) or not math.isfinite(sum(shares)) or min(shares) < 0:
        raise UsageError("the shares are two or three numbers of 0 or more, for train, val and test, such as 70,15,15")
    wanted = {part: share for part, share in zip(PARTS, shares, strict=False) if share}
    if "train" not in wanted or len(wanted) < 2:
        raise UsageError("the shares must give frames to train, and to val or test")
    return np.array(list(wanted.values())) / sum(shares), {out: list(wanted)}


def _write(path: Path, samples: Sequence[Sample]) -> None:
    rows = [(_as_text(sample.name), sample.part) for sample in samples]
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("image", "split"), *rows])


def _as_text(name: str) -> str:
    """A spreadsheet runs a cell that starts with = + - or @. With `./` in front it is text, and still the same path."""
    if any(char in "\\\r" or "\ud800" <= char <= "\udfff" for char in name):
        raise InputError(f"{name!r}: a split file cannot hold this name; rename the file")
    return name if name[0].isalnum() else f"./{name}"
