"""Checks against real datasets, where a copy lies beside the checkout."""

import csv
from collections import Counter
from pathlib import Path

import pytest

from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition

DATA = Path(__file__).resolve().parents[4] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the published datasets are not beside the checkout")


@pytest.mark.parametrize(("split", "sizes"), [(None, (3561, 227, 949)), ("sidd-unseen.csv", (3010, 707, 1020))])
def test_sidd(split, sizes):
    dataset = open_dataset(DATA / "sidd", split and DATA / "splits" / split)
    parts = partition(dataset)
    assert dataset.classes == ("drone",)
    assert (len(parts.train), len(parts.val), len(parts.test)) == sizes
    assert all(len(sample.labels) == 1 and sample.labels[0].mask for sample in dataset.samples)


def test_halmstad_counts(tmp_path):
    header, *lines = (DATA / "splits" / "halmstad.csv").read_text().splitlines()
    (tmp_path / "few.csv").write_text("\n".join([header, *lines[::60]]))
    samples = open_dataset(DATA / "halmstad", tmp_path / "few.csv").samples
    rows = list(csv.DictReader([header, *lines[::60]]))
    assert Counter(sample.recording for sample in samples) == {row["clip"]: int(row["frames"]) for row in rows}
    assert sum(len(sample.labels) for sample in samples) == sum(int(row["boxes"]) for row in rows)


def test_anti_uav_clips():
    samples = open_dataset(DATA / "anti-uav").samples
    assert Counter(sample.recording for sample in samples) == {"7": 751, "9": 751, "35": 501}
