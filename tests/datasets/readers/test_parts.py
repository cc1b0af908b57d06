import random
from pathlib import Path

import pytest

from irdrone.datasets.parts import partition
from irdrone.datasets.records import Dataset, Label, Sample

TARGET = (Label((0, 0, 5, 5), 0),)


def images(count, part=None):
    return [Sample(f"{part}/{index}.png", Path("x"), 9, 9, TARGET, part=part) for index in range(count)]


def clip(name, length, labelled=None):
    return [
        Sample(f"{name}#{i}", Path(name), 9, 9, TARGET if labelled is None or i in labelled else (), i, None, name)
        for i in range(length)
    ]


def parts_of(samples):
    return partition(Dataset(Path(), "test", ("drone",), tuple(samples)))


def test_three_published_parts_are_kept():
    train, val, test = images(5, "train"), images(2, "val"), images(3, "test")
    parts = parts_of(train + val + test)
    assert (parts.train, parts.val, parts.test) == (tuple(train), tuple(val), tuple(test))


@pytest.mark.parametrize("name", ["val", "test"])
def test_a_lone_held_out_part_is_the_test_set(name):
    parts = parts_of(images(200, "train") + images(30, name))
    assert parts.test == tuple(images(30, name))
    assert (len(parts.train), len(parts.val)) == (170, 30)
    assert parts.note.startswith("170 train, 30 val and 30 test frames")


@pytest.mark.parametrize(("count", "val"), [(600, 60), (2000, 120)])
def test_larger_sets_give_up_a_smaller_share(count, val):
    assert len(parts_of(images(count, "train") + images(30, "test")).val) == val


@pytest.mark.parametrize(("count", "val"), [(1, 0), (2, 1), (3, 1), (200, 30)])
def test_no_split(count, val):
    parts = parts_of(images(count))
    assert (len(parts.train), len(parts.val), parts.test) == (count - val, val, ())


def test_many_recordings_are_held_out_whole():
    parts = parts_of([sample for index in range(20) for sample in clip(f"c{index}", 10)])
    assert len(parts.val) == 30
    assert {sample.recording for sample in parts.val}.isdisjoint(sample.recording for sample in parts.train)


@pytest.mark.parametrize("length", [2, 37, 200, 751])
@pytest.mark.parametrize("name", "abcde")
def test_one_recording_gives_one_run_of_frames(name, length):
    frames = [sample.frame for sample in parts_of(clip(name, length)).val]
    assert frames == list(range(frames[0], frames[0] + max(1, round(0.15 * length))))


@pytest.mark.parametrize("seed", range(60))
def test_any_mix_splits_the_same_in_any_order_with_targets_on_both_sides(seed):
    rng = random.Random(seed)
    samples = images(rng.choice([0, 0, 1, 20]))
    for index in range(rng.randint(1, 8)):
        start = rng.randrange(40)
        samples += clip(f"c{index}", rng.randint(2, 60), range(start, start + rng.choice([0, 1, 2, 50])))
    parts = parts_of(samples)
    assert parts.train and parts.val
    assert sorted(sample.name for sample in parts.train + parts.val) == sorted(sample.name for sample in samples)
    assert set(parts_of(rng.sample(samples, len(samples))).val) == set(parts.val)
    if sum(bool(sample.labels) for sample in samples) >= 2:
        assert any(sample.labels for sample in parts.val)
        assert any(sample.labels for sample in parts.train)
