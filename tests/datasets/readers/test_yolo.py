import numpy as np
import pytest

from irdrone.core.errors import InputError
from irdrone.core.masks import Mask

ROW = "0 0.2 0.375 0.2 0.25\n"
BOX = ("drone", 10, 20, 30, 40)


@pytest.mark.parametrize(
    ("image", "labels", "part"),
    [
        ("train/images/a.png", "train/labels/a.txt", "train"),  # ThermalUAV2UAV
        ("images/valid/a.jpg", "labels/valid/a.txt", "val"),
        ("JPEGImages/a.jpg", "Annotations/a.txt", None),  # UAVfly
        ("Test/Images/A.PNG", "Test/LABELS/a.TXT", "test"),
        ("train_images/a.b.png", "train_labels/a.b.txt", "train"),
        ("obj_train_data/a.png", "obj_train_data/a.txt", "train"),
        ("thermal/a.png", "labels/a.png.txt", None),
        ("flight_test_3/кадр.png", "flight_test_3/кадр.txt", None),
        ("a.png", "a.txt", None),
    ],
)
def test_layouts_without_a_config(files, image, labels, part):
    files.images(image)
    files.text(labels, ROW)
    files.text("README.txt", "Recorded in 2024, at 3 sites")
    assert files.boxes() == {image: [BOX]}
    assert files.parts() == {image: part}
    assert files.open().layout == "yolo"


def test_auvd_layout_with_polygons_and_a_class_map(files, saved):
    for index, folder in enumerate(("train", "valid", "test")):
        files.images(f"{folder}/images/a.jpg")
        files.text(f"{folder}/labels/a.txt", f"{index} 0.1 0.25 0.3 0.25 0.3 0.5 0.1 0.5\n")
    config = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 3\n"
    files.text("data.yaml", saved(config + "names: ['Large UAV', normal UAV, tiny UAV]\n"))
    dataset = files.open()
    assert dataset == files.open("data.yaml")
    assert dataset.classes == ("large uav", "normal uav", "tiny uav")
    assert [(s.part, s.labels[0].class_id) for s in dataset.samples] == [("test", 2), ("train", 0), ("val", 1)]
    mask = Mask.from_rle(dataset.samples[0].labels[0].mask)
    assert (mask.x, mask.y, mask.pixels.sum()) == (10, 20, 400)
    assert list(files.boxes(class_map=dict.fromkeys(dataset.classes, "drone")).values()) == [[BOX]] * 3


def test_lrdd_layout(files):
    first, second = "train/04-11/flight1", "val/04-12/flight_test"
    files.images(f"{first}/images/1.jpg", f"{first}/images/2.jpg", f"{second}/images/1.jpg", "previews/1.jpg")
    files.text(f"{first}/labels/1.txt", ROW)
    files.text(f"{first}/labels/9.txt", ROW)
    files.text(f"{second}/labels/1.txt", "")
    files.text(f"{second}/final_labels/1.txt", ROW)
    assert [(s.part, s.recording, len(s.labels)) for s in files.open().samples] == [
        ("train", "04-11/flight1", 1),
        ("train", "04-11/flight1", 0),
        ("val", "04-12/flight_test", 1),
    ]
    for note in ("read as empty frames: 1", "have no image: 1", "final_labels: 1", "outside the folders of frames: 1"):
        assert note in files.notes()


@pytest.mark.parametrize("separator", [" ", "\t", ",", ", ", ";", "   "])
def test_as_people_save_it(files, saved, separator):
    files.images("images/a.png")
    files.text("labels/a.txt", saved((ROW + "1.0 5e-1 .5 1 1\n").replace(" ", separator)))
    files.text("labels/Classes.txt", saved("UAV\nBird\nkite\n"))
    assert files.boxes() == {"images/a.png": [BOX, ("bird", 0, 0, 100, 80)]}
    assert files.open().classes == ("drone", "bird", "kite")


def test_classes_without_names_are_numbered(files):
    files.images("a.png")
    files.text("a.txt", "10 .5 .5 .1 .1\n2 .5 .5 .1 .1\n")
    assert files.open().classes == ("class_2", "class_10")
    assert [box[0] for box in files.boxes()["a.png"]] == ["class_10", "class_2"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 .5 .5 .1 .1 .9 1", "confidence id"),
        ("0 .5 .5 .1 .1 .9 0", "confidence id"),
        ("0 .5 .5 .1 .1 .9 17.0", "confidence id"),
        ("0 .5 .5 .1 .1 .9", "confidence`"),
        ("0 .5 .5 .1", "not 4 values"),
        ("0 50 40 10 10", "not pixels"),
        ("0 .5 .5 0 .1", "above 0"),
        ("0 .5 nan .1 .1", "not a number"),
        ("0 0,5 0,5 0,1 0,1", "decimals with a point"),
        ("0,.5,,.5,.1,.1", "not a number"),
        ("drone .5 .5 .1 .1", "not a number"),
        ("#N/A .5 .5 .1 .1", "not a number"),
        ("-1 .5 .5 .1 .1", "whole number"),
        ("1 .5 .5 .1 .1", "class 1 has no name"),
    ],
)
def test_bad_row_is_named_or_collected(files, row, cause):
    files.images("a.png")
    files.text("a.txt", f"\n{row}\n{ROW}")
    files.text("obj.names", "drone")
    with pytest.raises(InputError, match=rf"a\.txt, line 2: .*{cause}"):
        files.open()
    problems = []
    assert files.boxes(on_problem=problems.append) == {"a.png": [BOX]}
    assert len(problems) == 1


def test_unreadable_files_are_left_out_not_made_empty(files):
    files.images("a.png", "b.png")
    files.text("c.png", "")
    files.text("c.txt", ROW)
    files.text("a.txt", ROW)
    files.path("b.txt").write_text(ROW, encoding="utf-16")
    problems = []
    assert files.boxes(on_problem=problems.append) == {"a.png": [BOX]}
    assert "b.txt, line 1: is not UTF-8" in str(problems[0])
    assert "c.png" in str(problems[1])


def test_label_file_that_fits_two_images(files):
    files.images("a.png", "a.jpg")
    files.text("a.txt", ROW)
    with pytest.raises(InputError, match=r"may describe a\.jpg or a\.png"):
        files.open()


def test_config_with_lists_foreign_paths_and_odd_names(files):
    files.images("images/a.png", "images/b.png", "images/c.png")
    files.text("labels/a.txt", ROW)
    files.text("one.txt", "C:\\data\\set\\images\\a.png\n")
    files.text("two.txt", "./images/b.png\n")
    files.text("site.YML", "path: /gone\nTrain: [one.txt]\nval: two.txt\ntest:\nnames:\n\t1: no\n\t0: UAV\n")
    assert files.parts() == {"images/a.png": "train", "images/b.png": "val"}
    assert files.open().classes == ("drone", "no")
    assert "site.YML does not list them: 1" in files.notes()


def test_config_outside_the_dataset(files):
    files.images("data/images/train/a.png", "data/images/val/a.png")
    files.text("data/labels/val/a.txt", ROW)
    files.text("configs/a.yaml", "path: ../data\ntrain: images/train\nval: images/val\ntest: images/test\nnames: [uav]")
    assert files.boxes("configs/a.yaml") == {"images/train/a.png": [], "images/val/a.png": [BOX]}
    assert "images/test, which does not exist" in files.notes("configs/a.yaml")


def test_val_that_repeats_train_is_not_held_out(files):
    files.images("images/a.png")
    files.text("labels/a.txt", ROW)
    files.text("data.yaml", "train: images\nval: images\nnames: [drone]")
    assert files.parts() == {"images/a.png": "train"}
    assert "listed in train and val" in files.notes()


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("train: images\nnames: [drone\n", "line 3: is not valid YAML"),
        ("train: images\nnames: [a, b]\nnc: 1", "line 2: there are 2 names, but `nc` is 1"),
        ("names: [a]\ntrain: images\nval: val/images", "line 3: cannot find 'val/images'"),
        ("names: [a]\nnames: [b]", "line 2: `names` is given twice"),
        ("names: drone, bird", "line 1: write the names as a list"),
        ("names: [a]\nkpt_shape: [2, 2]", "line 2: keypoint"),
    ],
)
def test_bad_config(files, config, cause):
    files.images("images/a.png")
    files.text("labels/a.txt", ROW)
    files.text("data.yaml", config)
    with pytest.raises(InputError, match=rf"data\.yaml, {cause}"):
        files.open()


@pytest.mark.parametrize("seed", range(3))
def test_random_boxes_survive_the_round_trip(files, seed):
    rng = np.random.default_rng(seed)
    corners = np.sort(rng.random((30, 2, 2)), axis=1)
    rows = np.hstack([corners.mean(1), corners[:, 1] - corners[:, 0]])
    files.images("a.png")
    files.text("a.txt", "".join(f"0 {' '.join(map(str, row))}\n" for row in rows))
    boxes = [label.xyxy for label in files.open().samples[0].labels]
    np.testing.assert_allclose(boxes, (corners * [100, 80]).reshape(-1, 4), atol=1e-6)
