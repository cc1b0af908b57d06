import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from irdrone.core.errors import InputError
from irdrone.core.masks import Mask

TRIANGLE = [10.2, 20.7, 30.5, 22.1, 18.4, 39.9]
BOX = ("drone", 10, 20, 30, 40)


def document(file_name="a.png", categories=None, **annotation):
    return {
        "images": [{"id": 0, "file_name": file_name, "width": 100, "height": 80}],
        "annotations": [{"id": 0, "image_id": 0, "category_id": 0, "bbox": [10, 20, 20, 20], **annotation}],
        "categories": categories or [{"id": 0, "name": " UAV"}],
    }


def only_label(files, **annotation):
    files.images("a.png")
    files.json("labels.json", document(**annotation))
    (label,) = files.open().samples[0].labels
    return label


def test_sidd_layout_with_ids_and_names_that_repeat(files):
    for scene in ("sky/coco格式", "sea/coco格式"):
        files.images(f"{scene}/visualization/1.jpg")
        for folder in ("train2017", "val2017"):
            files.images(f"{scene}/{folder}/1.jpg")
            files.json(f"{scene}/annotations/instances_{folder}.json", document(f"../{folder}/1.jpg"))
    assert files.parts() == {
        f"{scene}/coco格式/{part}2017/1.jpg": part for scene in ("sea", "sky") for part in ("train", "val")
    }
    assert list(files.boxes().values()) == [[BOX]] * 4
    assert "no annotation file lists them: 2" in files.notes()
    assert files.parts("sky/coco格式/annotations/instances_val2017.json") == {"val2017/1.jpg": "val"}


@pytest.mark.parametrize(
    ("labels", "file_name", "image", "part"),
    [
        ("annotations/instances_val2017.json", "a.png", "val2017/a.png", "val"),
        ("annotations/instances_default.json", "a.png", "images/default/a.png", None),
        ("annotations/instances_Train.json", "x/a.png", "images/Train/x/a.png", "train"),
        ("result.json", "images\\1\\a.png", "images/1/a.png", None),
        ("result.json", "/data/upload/3/a%20b.png", "images/a b.png", None),
        ("valid/_annotations.coco.json", "a.png", "valid/a.png", "val"),
        ("test/labels.json", "a.png", "test/data/a.png", "test"),
        ("Annotations/Drone_Test.JSON", "A.PNG", "Images/a.png", "test"),
        ("boxes.json", "a.png", "camera 2/a.png", None),
    ],
)
def test_export_layouts(files, labels, file_name, image, part):
    files.images(image)
    files.json(labels, document(file_name))
    assert files.boxes() == {image: [BOX]}
    assert files.parts() == {image: part}


def test_as_people_save_it(files, saved):
    files.images("a.png")
    files.text("a.json", saved(json.dumps(document(image_id="0", bbox=["10", 20, 20.0, 20]), indent=1)))
    assert files.boxes() == {"a.png": [BOX]}


def test_category_ids_with_gaps_and_roboflows_project_category(files):
    categories = [
        {"id": 12, "name": "Bird", "supercategory": "sky"},
        {"id": 0, "name": "sky", "supercategory": "none"},
        {"id": 3, "name": "Drone", "supercategory": "sky"},
    ]
    assert only_label(files, categories=categories, category_id=12).class_id == 1
    assert files.open().classes == ("drone", "bird")


def test_polygon_is_rasterised_by_pycocotools_and_the_box_is_kept(files):
    label = only_label(files, segmentation=[TRIANGLE])
    assert label.mask["counts"] == coco_mask.frPyObjects([TRIANGLE], 80, 100)[0]["counts"].decode()
    assert label.xyxy == (10, 20, 30, 40)


@pytest.mark.parametrize("seed", range(8))
def test_both_kinds_of_rle_give_the_mask(files, seed):
    rng = np.random.default_rng(seed)
    full = (rng.random((10, 10)) < rng.uniform(0.05, 0.9)).repeat(8, 0).repeat(10, 1)
    packed = coco_mask.encode(np.asfortranarray(full, np.uint8))["counts"].decode()
    runs = np.diff(np.flatnonzero(np.diff(full.T.ravel(), prepend=False)), prepend=0, append=full.size).tolist()
    for counts in (packed, runs):
        label = only_label(files, segmentation={"size": [80, 100], "counts": counts}, iscrowd=1)
        assert label.crowd
        assert np.array_equal(Mask.from_rle(label.mask).to_full(80, 100), full)


def test_cvat_brush_mask_is_an_object_and_gives_a_missing_box(files):
    rle = {"size": [80, 100], "counts": [82, 3, 7915]}
    label = only_label(files, segmentation=rle, bbox=[], iscrowd=1, attributes={"occluded": False})
    assert (label.crowd, label.xyxy) == (False, (1, 2, 2, 5))


def test_overhanging_box_is_cut_and_counted(files):
    assert only_label(files, bbox=[-5, 70, 20, 20]).xyxy == (0, 70, 15, 80)
    assert "cut to the edge of their frame: 1" in files.notes()


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ({"bbox": [1, 2, 0, 4]}, "above 0"),
        ({"bbox": [200, 2, 3, 4]}, "outside"),
        ({"bbox": [1, 2, 3]}, "`bbox` must be"),
        ({"bbox": [1, 2, float("nan"), 4]}, "not a number"),
        ({"category_id": 7}, "no category has id 7"),
        ({"image_id": 7}, "no image has id 7"),
        ({"segmentation": [[1, 2, 3, 4]]}, "three points"),
        ({"segmentation": [[1, 2, 3, 4, 1e9, 6]]}, "far outside"),
        ({"segmentation": {"size": [100, 80], "counts": [8000]}}, "RLE's size"),
        ({"segmentation": {"size": [80, 100], "counts": [5, 5]}}, "covers 10 pixels"),
        ({"segmentation": {"size": [80, 100], "counts": "~~"}}, "damaged"),
    ],
)
def test_bad_annotation_is_named_or_collected(files, annotation, cause):
    files.images("a.png")
    content = document()
    content["annotations"].append({**content["annotations"][0], "id": 5, **annotation})
    files.json("a.json", content)
    with pytest.raises(InputError, match=rf"a\.json, annotation 5: .*{cause}"):
        files.open()
    problems = []
    assert files.boxes(on_problem=problems.append) == {"a.png": [BOX]}
    assert len(problems) == 1


def test_missing_image_is_not_replaced_by_a_namesake(files):
    files.images("train/a.png", "previews/b.png")
    content = document()
    content["images"].append({"id": 1, "file_name": "b.png"})
    files.json("annotations/train.json", content)
    with pytest.raises(InputError, match=r"train\.json, image 1: cannot find 'b\.png'"):
        files.open()


@pytest.mark.parametrize("length", [0, 10, 120])
def test_cut_off_file_does_not_lose_a_part_in_silence(files, length):
    files.images("train/a.png", "val/a.png")
    files.json("annotations/instances_train.json", document())
    files.text("annotations/instances_val.json", json.dumps(document())[:length])
    with pytest.raises(InputError, match=r"instances_val\.json, line 1: is not valid JSON"):
        files.open()


def test_image_in_two_files(files):
    files.images("a.png")
    files.json("all.json", document())
    files.json("val.json", document())
    assert files.parts() == {"a.png": "val"}
    files.json("all.json", document(bbox=[1, 1, 5, 5]))
    with pytest.raises(InputError, match="listed twice, with different labels"):
        files.open()


@pytest.mark.parametrize("seed", range(4))
def test_wrong_types_anywhere_give_input_errors_only(files, seed):
    rng = np.random.default_rng(seed)
    junk = [None, "", "x", -1, 1e308, 0.5, True, [], [[]], [None], {}, {"a": 1}, "a\0", "x" * 5000]
    files.images("a.png")
    for _ in range(40):
        content = document(segmentation=[TRIANGLE], iscrowd=0)
        entry = content[rng.choice(list(content))][0]
        entry[rng.choice(list(entry))] = junk[rng.integers(len(junk))]
        files.json("a.json", content)
        problems = []
        dataset = files.open("a.json", on_problem=problems.append)
        assert problems or len(dataset.samples[0].labels) == 1


def test_fractions_are_refused_but_the_corner_pixel_is_a_box(files):
    assert only_label(files, bbox=[0, 0, 1, 1]).xyxy == (0, 0, 1, 1)
    with pytest.raises(InputError, match="annotation 0: these look like fractions"):
        only_label(files, bbox=[0.9, 0.5, 0.2, 0.1])
