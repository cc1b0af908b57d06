import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from irdrone.core.input_rule import InputRule
from irdrone.core.masks import Mask, rasterise
from irdrone.curation.convert import convert_dataset
from irdrone.curation.outlines import outline, spanning
from irdrone.curation.synth import write_synthetic
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.media.images import read_image, write_image

FORMATS = pytest.mark.parametrize("to", ["coco", "yolo"])


def content(root):
    """Each frame's part and labels, by its pixels."""
    dataset = open_dataset(root)
    return {
        pixels.tobytes(): (
            sample.part or "train",
            [(dataset.classes[one.class_id], np.round(one.xyxy, 3).tolist(), one.mask) for one in sample.labels],
        )
        for sample, pixels in load_frames(dataset.samples)
    }


@pytest.mark.parametrize("density", [0.02, 0.3, 0.6, 0.9, 1])
def test_an_outline_fills_to_its_mask_with_holes_and_pieces(density):
    for seed in range(10):
        rle = Mask(3, 0, np.random.default_rng(seed).random((20, 21)) < density).to_rle(20, 30)
        assert rasterise([outline(rle).ravel().tolist()], 20, 30) == rle
        wider = spanning(outline(rle), (1.25, 0, 28.5, 20))
        assert [*wider.min(0), *wider.max(0)] == [1.25, 0, 28.5, 20]
        assert rasterise([wider.ravel().tolist()], 20, 30) == rle


@FORMATS
def test_masks_parts_and_empty_frames_round_trip(to):
    source = write_synthetic("set", frames=8, width=150, height=110)
    made = convert_dataset(source, to, "out")
    assert (made.images, made.problems, made.notes) == (8, [], [])
    assert content("out") == content(source)


@FORMATS
def test_names_never_collide(yolo_set, view, to):
    names = ["a/1.png", "b/1.png", "a_1.png", "A 1.jpg", "a#1.bmp", "x/classes2.png"]
    source = yolo_set({name: view(place) for place, name in enumerate(names)})
    convert_dataset(source, to, "out")
    assert content("out") == content(source)
    assert len({sample.path.stem.lower() for sample in open_dataset("out").samples}) == len(names)


@FORMATS
def test_video_frames_are_extracted(clip_set, view, to):
    source = clip_set({"flight": [view(0, at) for at in range(5)]})
    convert_dataset(source, to, "out", every=2)
    assert [sample.path.name for sample in open_dataset("out").samples] == [f"flight_00000{at}.png" for at in "024"]
    assert list(content("out").items()) == list(content(source).items())[::2]


def test_coco_keeps_loose_boxes_and_recordings(clip_set, view):
    convert_dataset(clip_set({"flight": [view(0, at) for at in range(2)]}), "coco", "out")
    samples = open_dataset("out").samples
    assert [(sample.recording, sample.labels[0].loose) for sample in samples] == [("flight", True)] * 2


@pytest.mark.parametrize(("name", "kind"), [("a.png", np.uint16), ("a.tiff", np.float32)])
def test_deep_frames_are_rendered_or_kept(yolo_set, view, name, kind):
    deep = view(0).astype(kind) + 8000
    source = yolo_set({name: deep})
    assert "rendered to 8 bits: 1" in convert_dataset(source, "coco", "seen").notes[-1]
    np.testing.assert_array_equal(read_image("seen/images/default/a.png"), InputRule()(deep))
    convert_dataset(source, "coco", "raw", keep_depth=True)
    np.testing.assert_array_equal(read_image(f"raw/images/default/{name}"), deep)


def test_a_jpeg_is_copied_unless_it_is_turned(yolo_set, view):
    source = yolo_set({"plain.jpg": view(0), "turned.jpg": view(1)})
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(view(1)).save(source / "images/turned.jpg", exif=exif)
    convert_dataset(source, "yolo", "out")
    assert Path("out/train/images/plain.jpg").read_bytes() == (source / "images/plain.jpg").read_bytes()
    assert Image.open("out/train/images/turned.png").size == (128, 160)
    assert content("out") == content(source)


def test_crowds_stay_in_coco_and_are_counted_out_of_yolo():
    source = write_synthetic("set", frames=3, width=150, height=110)
    file = source / "annotations/instances_train.json"
    file.write_text(file.read_text().replace('"iscrowd": 0', '"iscrowd": 1', 1))
    coco, yolo = convert_dataset(source, "coco", "coco"), convert_dataset(source, "yolo", "yolo", boxes=True)
    assert [s.labels for s in open_dataset("coco").samples] == [s.labels for s in open_dataset(source).samples]
    assert yolo.notes == ["crowd regions left out, because YOLO has none: 1"] and yolo.objects == coco.objects - 1
    assert {len(line.split()) for line in next(Path("yolo/val/labels").iterdir()).read_text().splitlines()} == {5}


@FORMATS
def test_detections_become_prelabels(results_file, clip_set, view, data_verb, to):
    clip_set({"flight": [view(0, at) for at in range(3)]})
    write_image("still.png", view(1))
    cv2.imwritemulti("stack.tiff", [view(2), view(3)])
    mask = Mask(11, 20, np.eye(4, dtype=bool)).to_rle(128, 160)
    drone = {"xyxy": [10.25, 19.5, 16.0, 24.0], "confidence": 0.9, "label": "drone", "mask": mask}
    bird = {"xyxy": [1, 2, 3, 4], "confidence": 0.4, "label": "no"}
    rows = [("clips/flight.avi", 2, [drone]), ("still.png", 0, []), ("stack.tiff", 0, []), ("stack.tiff", 1, [bird])]
    file = results_file([*rows, ("gone.png", 0, [bird])])
    status, _, messages = data_verb("convert", file, "--to", to, "--out", "out")
    assert status == 1 and "gone.png" in messages and "wrote 4 images and 2 objects" in messages
    assert content("out") == {
        view(0, 2).tobytes(): ("train", [("drone", drone["xyxy"], mask)]),
        view(1).tobytes(): ("train", []),
        view(2).tobytes(): ("train", []),
        view(3).tobytes(): ("train", [("no", bird["xyxy"], None)]),
    }


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"source": "a.png", "fra', "is not valid JSON"),
        ('{"event": "alert", "source": "a.png"}', "`frame` is missing"),
        ("[]", "`source` is missing"),
        (
            json.dumps({"source": "b.png", "frame": 0, "width": 9, "height": 9, "detections": [{"xyxy": [1, 2]}]}),
            "`xyxy` holds four numbers",
        ),
    ],
)
def test_a_bad_result_names_its_line(results_file, data_verb, line, cause):
    file = results_file([("a.png", 0, [])])
    file.write_text(file.read_text() + line)
    status, _, messages = data_verb("convert", file, "--to", "coco", "--out", "out")
    assert status == 1 and f"found.jsonl, line 2: {cause}" in messages and not Path("out").exists()


@pytest.mark.parametrize(
    "options", ["--to voc --out out", "--to coco --out set/out", "--to coco --out .", "--to coco --out out --every 0"]
)
def test_a_wrong_call_writes_nothing(yolo_set, view, data_verb, options):
    source = yolo_set({"a.png": view(0)})
    before = sorted(Path().rglob("*"))
    assert data_verb("convert", source, *options.split())[0] == 2
    assert sorted(Path().rglob("*")) == before
