import numpy as np
import pytest

from irdrone.core.errors import InputError, UsageError
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import merge
from irdrone.datasets.parts import partition


def write_set(files, folder="", classes="drone\nbird", names=("a", "b", "c")):
    for name in names:
        files.images(f"{folder}{name}.png")
        files.text(f"{folder}{name}.txt", "0 .5 .5 .2 .2\n1 .1 .1 .1 .1\n")
    files.text(f"{folder}classes.txt", classes)


def test_what_is_not_a_dataset(files):
    with pytest.raises(InputError, match="no such file or folder"):
        files.open("gone")
    with pytest.raises(InputError, match="holds no images or videos"):
        files.open()
    files.images("images/a.png")
    files.text("notes.txt", "to be labelled")
    files.json("camera.json", {"fps": 9})
    with pytest.raises(InputError, match="holds 1 images and 0 videos, but no labels"):
        files.open(on_problem=print)
    with pytest.raises(InputError, match="is not a dataset"):
        files.open("images/a.png")


def test_hidden_files_and_link_loops_do_not_count(files):
    write_set(files, "x/")
    files.text("x/._a.png", "debris")
    files.text("__MACOSX/x/a.txt", "debris")
    files.path("x/loop").symlink_to(files.root)
    assert list(files.parts()) == ["x/a.png", "x/b.png", "x/c.png"]


def test_class_map(files):
    write_set(files)
    dataset = files.open(class_map={"UAV": None, "Bird": "Clutter"})
    assert dataset.classes == ("clutter",)
    assert [(label.class_id, round(label.xyxy[0])) for label in dataset.samples[0].labels] == [(0, 5)]
    assert "objects that the class map turns into background: 3" in dataset.notes
    with pytest.raises(UsageError, match="names 'kite', but the classes are: drone, bird"):
        files.open(class_map={"kite": "bird"})


@pytest.mark.parametrize("separator", [",", ";", "\t", " , "])
def test_split_file(files, saved, separator):
    write_set(files, "train/")
    text = 'Split,note,Image\nTEST,x,train\\a.png\nvalid,,"./train/B.png"\n'
    split = files.text("split.csv", saved(text.replace(",", separator)))
    assert files.parts(split_file=split) == {"train/a.png": "test", "train/b.png": "val"}
    assert "the split file does not list them: 1" in files.notes(split_file=split)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,split\na.png,train\nz.png,val", ", line 3: the dataset has no labelled image 'z.png'"),
        ("image,split\na.png,train\na.png,val", ", line 3: a.png is in val here and in train on line 2"),
        ("image,split\na.png,holdout", ", line 2: the split is 'holdout'"),
        ("clip,split\na,train", ", line 2: the dataset has no labelled clip 'a'"),
        ("a.png,train", ": needs a header row"),
    ],
)
def test_bad_split_file(files, text, cause):
    write_set(files)
    with pytest.raises(InputError, match=rf"split\.csv{cause}"):
        files.open(split_file=files.text("split.csv", text))


def test_merge_keeps_classes_names_and_what_each_set_holds_out(files):
    write_set(files, "one/data/train/")
    write_set(files, "one/data/val/")
    write_set(files, "two/data/", classes="kite\nUAV")
    merged = merge([files.open("one/data"), files.open("two/data")])
    assert merged.classes == ("drone", "bird", "kite")
    assert [label.class_id for label in merged.samples[-1].labels] == [2, 0]
    assert len({sample.name for sample in merged.samples}) == 9
    parts = partition(merged)
    assert [sample.name for sample in parts.test] == [f"data/val/{name}.png" for name in "abc"]
    assert (len(parts.train), len(parts.val)) == (4, 2)


def test_merged_val_slices_do_not_become_a_test_set(files):
    write_set(files)
    parts = partition(merge([files.open(), files.open()]))
    assert (len(parts.train), len(parts.val), len(parts.test)) == (4, 2, 0)


def test_frames_load_raw_and_a_changed_size_is_refused(files):
    write_set(files, names="a")
    raw = np.arange(8000, dtype=np.uint16).reshape(80, 100)
    files.pixels("a.png", raw)
    samples = files.open().samples
    assert np.array_equal(next(load_frames(samples))[1], raw)
    files.pixels("a.png", raw[:40])
    with pytest.raises(InputError, match="is 100×40, but its labels are for 100×80"):
        list(load_frames(samples))
