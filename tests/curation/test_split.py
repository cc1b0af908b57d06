import csv
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from irdrone.curation.check import check_dataset
from irdrone.curation.split import split_dataset
from irdrone.datasets.opening import open_dataset


@pytest.fixture
def leaky(yolo_set, view):
    """Twenty views of three frames each, with one frame of each in val."""
    parts = ("train", "train", "val")
    return yolo_set({f"{parts[at]}/{place}_{at}.bmp": view(place, at) for place in range(20) for at in range(3)})


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return {row["image"]: row["split"] for row in csv.DictReader(file)}


def test_a_split_removes_the_leak(leaky, data_verb):
    assert check_dataset(leaky).leaks[0].images == 20
    assert data_verb("split", leaky, "--out", "a.csv", "--shares", "60,20,20")[0] == 0
    report = check_dataset(leaky, split="a.csv")
    assert report.leaks == report.problems == []
    assert {name: part.images for name, part in report.parts.items()} == {"train": 36, "val": 12, "test": 12}
    split_dataset(leaky, "same.csv", shares=(3, 1, 1))
    split_dataset(leaky, "other.csv", shares=(3, 1, 1), seed=1)
    assert rows("a.csv") == rows("same.csv") != rows("other.csv")


def test_each_frame_is_tested_in_one_fold(leaky):
    made = split_dataset(leaky, "folds/f.csv", folds=4)
    assert made.files == {Path(f"folds/f-{fold}.csv"): {"train": 45, "test": 15} for fold in (1, 2, 3, 4)}
    assert made.warnings == []
    tested = Counter(name for path in made.files for name, part in rows(path).items() if part == "test")
    assert len(tested) == tested.total() == 60


def test_a_rare_class_reaches_every_part(yolo_set, view):
    birds = {f"{place}.bmp": "1 0.5 0.5 0.1 0.1" for place in range(6)}
    root = yolo_set({f"{place}.bmp": view(place) for place in range(30)}, birds)
    split_dataset(root, "a.csv")
    assert all(part.classes["class_1"] for part in check_dataset(root, split="a.csv").parts.values())


@pytest.mark.parametrize("by", ["similarity", "recording"])
def test_recordings_stay_whole(clip_set, view, by):
    root = clip_set({f"clip{clip}": [view(3 * clip + at) for at in range(3)] for clip in range(4)})
    split_dataset(root, "a.csv", shares=(2, 1, 1), by=by)
    parts = defaultdict(set)
    for sample in open_dataset(root, "a.csv").samples:
        parts[sample.recording].add(sample.part)
    assert sorted(map(sorted, parts.values())) == [["test"], ["train"], ["train"], ["val"]]


def test_a_fixed_camera_is_split_by_recording_with_a_warning(clip_set, view):
    made = split_dataset(clip_set({name: [view(0, 0), view(0, 1)] for name in "abc"}), "a.csv", shares=(2, 1))
    assert made.notes[-1] == "recordings stay together"
    assert "leak: 2 of 2 val frames" in made.warnings[0]


def test_one_recording_is_split_only_by_time(clip_set, view, data_verb):
    root = clip_set({"only": [view(0, at) for at in range(20)]})
    status, _, messages = data_verb("split", root, "--out", "a.csv")
    assert status == 1 and "--by time" in messages and not Path("a.csv").exists()
    assert data_verb("split", root, "--out", "a.csv", "--by", "time")[0] == 0
    assert list(rows("a.csv").values()) == ["train"] * 14 + ["val"] * 3 + ["test"] * 3


def test_names_stay_text_and_round_trip(yolo_set, view):
    names = ["=1+1", "+a", "-b", "@c", " d", "é, f"]
    root = yolo_set({f"{name}.png": view(place) for place, name in enumerate(names)})
    for path in list(root.glob("*/*")):
        path.rename(root / path.name)
    split_dataset(root, "a.csv")
    assert not any(name[0] in "=+-@ " for name in rows("a.csv"))
    assert {sample.name for sample in open_dataset(root, "a.csv").samples} == {f"{name}.png" for name in names}


def test_an_unreadable_frame_is_reported_and_the_rest_are_split(leaky, data_verb):
    cut = leaky / "images/val/0_2.bmp"
    cut.write_bytes(cut.read_bytes()[:3000])
    status, _, messages = data_verb("split", leaky, "--out", "a.csv")
    assert status == 1 and "0_2.bmp" in messages and len(rows("a.csv")) == 59


@pytest.mark.parametrize(
    "options",
    [
        "--out taken.csv",
        "--out set/a.csv",
        "--out a.png",
        "--out a.csv --shares 1",
        "--out a.csv --shares 0,1,1",
        "--out a.csv --shares 1,nan",
        "--out a.csv --shares most,some",
        "--out a.csv --shares 2,1 --folds 2",
        "--out a.csv --folds 1",
        "--out a.csv --by colour",
        "--out a.csv --by recording",
    ],
)
def test_a_wrong_call_writes_nothing(yolo_set, view, data_verb, options):
    root = yolo_set({"a.bmp": view(0), "b.bmp": view(1)})
    Path("taken.csv").write_text("mine")
    status, _, messages = data_verb("split", root, *options.split())
    assert status == 2 and messages.count("\n") == 1
    assert [path.read_text() for path in Path().rglob("*.csv")] == ["mine"]
