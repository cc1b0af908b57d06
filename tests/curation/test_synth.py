import json
from collections import Counter
from pathlib import Path

import pytest

from irdrone.core.masks import Mask
from irdrone.curation.check import check_dataset
from irdrone.curation.destinations import new_folder
from irdrone.curation.synth import write_synthetic
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_labels_lie_on_hot_pixels_and_the_set_is_clean():
    root = write_synthetic("set", frames=40, width=192, height=160)
    dataset = open_dataset(root)
    assert dataset.classes == ("drone",)
    assert Counter(sample.part for sample in dataset.samples) == {"train": 28, "val": 6, "test": 6}
    assert {0, 1, 2, 3} <= {len(sample.labels) for sample in dataset.samples}
    for sample, pixels in load_frames(dataset.samples):
        for label in sample.labels:
            assert pixels[Mask.from_rle(label.mask).to_full(160, 192)].mean() > pixels[:100].mean() + 30
    report = check_dataset(root)
    assert (report.problems, report.warnings) == ([], [])


def test_the_seed_decides_the_files():
    a, b, c = (write_synthetic(name, 3, seed, 64, 64) for name, seed in (("a", 1), ("b", 1), ("c", 2)))
    assert contents(a) == contents(b) != contents(c)


def test_it_says_that_it_is_synthetic(data_verb):
    status, _, messages = data_verb("synth", "--out", "set", "--frames", 3)
    assert status == 0 and "synthetic" in messages
    assert "Synthetic" in json.loads(Path("set/annotations/instances_val.json").read_text())["info"]["description"]
    before = contents(Path("set"))
    assert data_verb("synth", "--out", "set", "--frames", 4)[0] == 2
    assert contents(Path("set")) == before


@pytest.mark.parametrize("option", [("--frames", 2), ("--seed", -1)])
def test_a_wrong_call_writes_nothing(data_verb, option):
    assert data_verb("synth", "--out", "set", *option)[0] == 2
    assert not Path("set").exists()


def test_an_interrupted_folder_is_removed():
    with pytest.raises(KeyboardInterrupt), new_folder(Path("set")) as root:
        (root / "half").touch()
        raise KeyboardInterrupt
    assert not Path("set").exists()
