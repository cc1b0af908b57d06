import numpy as np
import pytest
from matio import save_to_mat
from matio.utils.matclass import MatlabOpaque

from irdrone.core.errors import InputError
from irdrone.datasets import frames as frames_module
from irdrone.datasets.frames import load_frames

BOX = ("drone", 10, 20, 30, 40)
XYWH = [10, 20, 20, 20]


def ground_truth(files, name, frames):
    """A MATLAB groundTruth object. Each frame maps a class to rows of x, y, w, h."""
    table = np.empty((len(frames), 1), [(field, object) for field in ("Time", "BIRD", "DRONE")])
    for index, frame in enumerate(frames):
        boxes = (np.array(frame.get(field, []), float).reshape(-1, 4) for field in ("BIRD", "DRONE"))
        table[index, 0] = (np.array([[index / 30]]), *boxes)
    content = np.empty((1, 1), [("LabelData", object)])
    content[0, 0] = (table,)
    save_to_mat(str(files.path(name)), {"gTruth": MatlabOpaque({"any": content}, "groundTruth")})


def test_halmstad_layout(files):
    for clip in ("Video_IR/IR_BIRD_001", "Video_V/V_BIRD_001"):
        files.video(f"{clip}.mp4", 2)
        ground_truth(files, f"{clip}_LABELS.mat", [{}, {"BIRD": [[1, 1, 5, 5]] * 2, "DRONE": [[11, 21, 20, 20]]}])
    assert files.boxes() == {
        "Video_IR/IR_BIRD_001.mp4#0": [],
        "Video_IR/IR_BIRD_001.mp4#1": [("bird", 0, 0, 5, 5), ("bird", 0, 0, 5, 5), BOX],
    }
    sample = files.open().samples[1]
    assert (sample.frame, sample.recording, sample.labels[0].loose) == (1, "IR_BIRD_001", True)
    assert files.open("Video_V").samples[0].recording == "V_BIRD_001"


def test_clip_that_the_split_file_leaves_out_is_not_read(files):
    files.video("a.avi", 1)
    files.video("b.avi", 1)
    ground_truth(files, "a_LABELS.mat", [{}])
    files.text("b_LABELS.mat", "damaged")
    with pytest.raises(InputError, match=r"b_LABELS\.mat: is not a readable MATLAB file"):
        files.open()
    split = files.text("split.csv", "clip,split\na,val\n")
    assert files.parts(split_file=split) == {"a.avi#0": "val"}
    assert "clips left out because the split file does not list them: 1" in files.notes(split_file=split)


def test_anti_uav_300_layout(files):
    for clip in ("train/20190925_1", "test/20190925_2"):
        for band in ("infrared", "visible"):
            files.video(f"{clip}/{band}.mp4", 2)
            files.json(f"{clip}/{band}.json", {"exist": [1, 0], "gt_rect": [XYWH, []]})
    samples = files.open().samples
    assert [(sample.name, sample.part, sample.recording) for sample in samples[::2]] == [
        ("test/20190925_2/infrared.mp4#0", "test", "20190925_2"),
        ("train/20190925_1/infrared.mp4#0", "train", "20190925_1"),
    ]
    assert list(files.boxes().values()) == [[BOX], []] * 2
    assert samples[0].labels[0].loose
    assert "visible-light clips left out in favour of the thermal ones: 2" in files.notes()


def test_anti_uav_410_layout(files):
    for part in ("train", "val"):
        files.images(*(f"{part}/clip/{number}.jpg" for number in (1, 2, 3, 9, 10)))
        labels = {"exist": [0, 0, 0, 1, 1], "gt_rect": [[], [0], [0, 0, 0, 0], [0, 0, 0, 0], XYWH]}
        files.json(f"{part}/clip/IR_label.json", labels)
    assert {name: boxes for name, boxes in files.boxes().items() if boxes} == {
        "train/clip/10.jpg": [BOX],
        "val/clip/10.jpg": [BOX],
    }
    assert {sample.recording for sample in files.open().samples} == {"train/clip", "val/clip"}
    assert "disagree, read as empty: 2" in files.notes()


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"exist": [1], "gt_rect": [XYWH]}, ": has labels for 1 frames, but infrared.avi has 2"),
        ({"exist": [1], "gt_rect": [XYWH, XYWH]}, ": `exist` must be a list as long"),
        ({"exist": [1, 1], "gt_rect": [XYWH, [1, 2, 3]]}, ", frame 1: a box is"),
        ({"res": [XYWH]}, ": has no `gt_rect`"),
    ],
)
def test_bad_anti_uav_labels(files, labels, cause):
    files.video("infrared.avi", 2)
    files.json("infrared.json", labels)
    with pytest.raises(InputError, match=rf"infrared\.json{cause}"):
        files.open()


@pytest.mark.parametrize("separator", ["\t", ",", " "])
def test_one_box_per_line(files, saved, separator):
    files.video("7.AVI", 4)
    files.text("7.txt", saved("0 0 0 0\n10 20 20.0 20\nNaN NaN NaN NaN\n-1 -1 -1 -1\n".replace(" ", separator)))
    assert files.boxes() == {"7.AVI#0": [], "7.AVI#1": [BOX], "7.AVI#2": [], "7.AVI#3": []}


@pytest.mark.parametrize(
    ("folder", "labels"), [("v1/img", "v1/groundtruth_rect.txt"), ("frames/v1", "truth/v1_gt.txt"), ("v1", "v1.txt")]
)
def test_one_box_per_line_for_a_folder_of_frames(files, folder, labels):
    files.images(f"{folder}/1.jpg", f"{folder}/2.jpg")
    files.text(labels, "10 20 20 20\n0 0 0 0\n")
    assert files.boxes() == {f"{folder}/1.jpg": [BOX], f"{folder}/2.jpg": []}
    assert files.open().samples[0].recording == "v1"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 3 4\n", ": has labels for 1 frames, but a.avi has 2"),
        ("1 2 3 4\n0 1 2 3 4\n", ", line 2: a row is `x y w h`"),
        ("1 2 3 4\n.5 .5 .1 .1\n", ", line 2: these look like fractions"),
    ],
)
def test_bad_box_lines(files, text, cause):
    files.video("a.avi", 2)
    files.text("a.txt", text)
    with pytest.raises(InputError, match=rf"a\.txt{cause}"):
        files.open()


def test_mot_layout_with_a_missing_image(files, saved):
    files.images(*(f"train/seq/img1/00000{number}.jpg" for number in (1, 3, 4)))
    files.text("train/seq/gt/gt.txt", saved("3,1,10,20,20,20,1,2,1.0\n3,2,0,0,5,5,0,1,1.0\n"))
    files.text("train/seq/gt/labels.txt", saved("Bird\nUAV\n"))
    files.text("train/seq/det/det.txt", "1,-1,1,1,9,9,0.5,-1,-1,-1\n")
    assert list(files.boxes().values()) == [[], [BOX, ("bird", 0, 0, 5, 5)], []]
    sample = files.open().samples[1]
    assert (sample.part, sample.recording) == ("train", "seq")
    assert [(label.crowd, label.loose) for label in sample.labels] == [(False, False), (True, False)]


@pytest.mark.parametrize(
    "row", ["2 7 10 20 20 20", '# frame, id\n"2","7","1.0E+01","20","20","20"', "2, -1, 10, 20, 20, 20, 1, -1, -1, -1"]
)
def test_mot_for_a_video(files, row):
    files.video("TrainVideos/a.avi", 2)
    files.text("TrainLabels/a.txt", row)
    assert files.boxes() == {"TrainVideos/a.avi#0": [], "TrainVideos/a.avi#1": [BOX]}
    assert set(files.parts().values()) == {"train"}


@pytest.mark.parametrize(("frame", "cause"), [(0, "frame 0 is not a whole number of 1"), (3, "a.avi has no frame 3")])
def test_mot_frame_outside_the_clip(files, frame, cause):
    files.video("a.avi", 2)
    files.text("a.txt", f"{frame},1,10,20,20,20")
    with pytest.raises(InputError, match=rf"a\.txt, line 1: {cause}"):
        files.open()


def test_mot_row_with_an_empty_cell_does_not_shift(files):
    files.video("a.avi", 2)
    files.text("a.txt", "1 1 10 20 20 20 1\n2 1  20 20 20 1".replace(" ", "\t"))
    with pytest.raises(InputError, match="line 2: a cell is empty"):
        files.open()


def test_clips_without_rows_or_without_labels_are_counted(files):
    files.video("a.avi", 2)
    files.text("a.txt", "")
    files.video("b.avi", 2)
    files.images("c/img1/1.png")
    assert files.boxes() == {"a.avi#0": [], "a.avi#1": []}
    for note in ("read as empty frames: 1", "no label file: 1 (first: b.avi)", "no label file: 1 (first: c/img1)"):
        assert note in files.notes()


def test_video_frames_load_in_the_given_order_with_few_decodes(files, monkeypatch):
    files.video("a.avi", 6)
    files.text("a.txt", "0 0 0 0\n" * 6)
    samples = files.open().samples
    opened, read_video = [], frames_module.read_video
    monkeypatch.setattr(frames_module, "read_video", lambda path: opened.append(path) or read_video(path))
    order = [0, 2, 5, 1, 1, 4]
    loaded = [(sample.frame, round(pixels.mean() / 20)) for sample, pixels in load_frames(samples[i] for i in order)]
    assert loaded == [(index, index) for index in order]
    assert len(opened) == 3


def test_video_that_has_become_shorter(files):
    files.video("a.avi", 3)
    files.text("a.txt", "0 0 0 0\n" * 3)
    samples = files.open().samples
    files.video("a.avi", 2)
    with pytest.raises(InputError, match="ends before frame 2"):
        list(load_frames(samples))


@pytest.mark.parametrize(
    ("numbers", "frame", "labelled"), [((0, 2, 3), 3, 2), ((2, 3, 4), 4, 4), ((101, 102, 103), 2, 102)]
)
def test_mot_images_that_do_not_start_at_one(files, numbers, frame, labelled):
    files.images(*(f"img1/{number}.jpg" for number in numbers))
    files.text("gt/gt.txt", f"{frame},1,10,20,20,20")
    assert [name for name, boxes in files.boxes().items() if boxes] == [f"img1/{labelled}.jpg"]


def test_mot_frame_that_may_mean_two_images(files):
    files.images("img1/2.jpg", "img1/3.jpg", "img1/4.jpg")
    files.text("gt/gt.txt", "2,1,10,20,20,20")
    with pytest.raises(InputError, match=r"gt\.txt: frame 2 may be an image's number or its position"):
        files.open()
