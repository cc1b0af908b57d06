import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from evaluation.conftest import BOX, HEIGHT, WIDTH, filled, found, outlined, sample
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from irdrone.core.masks import Mask
from irdrone.datasets.records import Label
from irdrone.evaluation import mask_overlap
from irdrone.evaluation.analysis import analyse
from irdrone.evaluation.backgrounds import backgrounds
from irdrone.evaluation.mistakes import WORST

FAR = (100, 100, 110, 110)


def analysed(results, scenes=None):
    return analyse(results, ("a", "b"), 0.5, scenes or {})[0]


def random_frames(count):
    """Targets of every size, apart from each other, with shifted, repeated, misnamed and stray detections."""
    rng = np.random.default_rng(0)
    for number in range(count):
        labels, rows = [], []
        for left in (20, 160)[: rng.integers(3)]:
            side, class_id = int(rng.choice([5, 11, 23, 50, 110])), int(rng.integers(2))
            box = (left, 20, left + side, 21 + side)
            labels.append(outlined(box, class_id, crowd=rng.random() < 0.1))
            for _ in range(rng.integers(4)):
                moved = tuple((box + np.rint(rng.normal(0, side / 25, 4)).astype(int)).tolist())
                rows.append((moved, rng.integers(2, 100) / 100, class_id ^ (rng.random() < 0.2)))
        for side in rng.choice([3, 12, 40], 130 if number == 5 else rng.integers(3)).tolist():
            rows.append(((5, 150, 5 + side, 150 + side), rng.integers(2, 100) / 100, 0))
        yield sample(*labels, name=str(number)), found(*sorted(rows, key=lambda row: -row[1]))


def stock_scorer(frames, kind):
    def annotation(image_id, xyxy, class_id, rle):
        width, height = xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]
        box = {"bbox": [*xyxy[:2], width, height], "area": width * height}
        return {"image_id": image_id, "category_id": class_id, "segmentation": rle, **box}

    truths, guesses, ids = [], [], {"a": 0, "b": 1}
    for at, (one, detections) in enumerate(frames):
        truths += [annotation(at, it.xyxy, it.class_id, it.mask) | {"iscrowd": int(it.crowd)} for it in one.labels]
        for it in detections.to_records():
            guesses.append(annotation(at, it["xyxy"], ids[it["label"]], it["mask"]) | {"score": it["confidence"]})
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": at, "width": WIDTH, "height": HEIGHT} for at in range(len(frames))],
        "annotations": [it | {"id": number} for number, it in enumerate(truths, 1)],
        "categories": [{"id": 0}, {"id": 1}],
    }
    truth.createIndex()
    scorer = COCOeval(truth, truth.loadRes(guesses), kind)
    scorer.params.areaRng[1][1] -= 0.5  # pycocotools counts a box of exactly 32×32 as both small and medium.
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    return scorer


@pytest.mark.parametrize(("kind", "key"), [("bbox", "box_ap"), ("segm", "mask_ap")])
def test_every_breakdown_agrees_with_stock_pycocotools(kind, key):
    frames = list(random_frames(150))
    ours = analysed(iter(frames), {one.name: "odd" if int(one.name) % 2 else "even" for one, _ in frames})
    stock = stock_scorer(frames, kind)
    assert 0.05 < stock.stats[0] < 0.9
    assert (getattr(ours, key), getattr(ours, f"{key}50")) == pytest.approx(stock.stats[:2].tolist())
    sizes = [getattr(ours.by_size[name], key) for name in ("small", "medium", "large")]
    assert sizes == pytest.approx(stock.stats[3:6].tolist())
    classes = [getattr(group, key) for group in ours.by_class.values()]
    assert classes == pytest.approx(stock.eval["precision"][:, :, :, 0, -1].mean((0, 1)).tolist())
    assert getattr(ours.by_background["odd"], key) == pytest.approx(stock_scorer(frames[1::2], kind).stats[0])
    assert ours.by_background["odd"].frames == 75


def test_a_hit_has_its_targets_size_and_a_false_alarm_its_own():
    labels = Label((0, 0, 8, 8), 0), Label((50, 0, 57, 7), 0), Label((0, 50, 32, 81.99999), 0)
    sizes = analysed([(sample(*labels), found(((0, 0, 7, 8), 0.9, 0), ((100, 100, 120, 120), 0.8, 0)))]).by_size
    seen = {name: (it.targets, it.default.recall, it.default.false_positives_per_frame) for name, it in sizes.items()}
    assert seen == {
        "<8": (1, 0, 0),
        "8-16": (1, 1, 0),
        "16-32": (0, 0, 1),
        "small": (2, 0.5, 1),
        "medium": (1, 0, 0),
        "large": (0, 0, 0),
    }


@pytest.mark.parametrize(("hits", "papers", "coco"), [(10, 0.995, 1), (9, 0.95, 0.901), (5, 0.75, 0.505), (0, 0, 0)])
def test_the_papers_ap_runs_on_past_the_last_recall(hits, papers, coco):
    result = analysed((sample(outlined(BOX)), found(*[(BOX, 0.9, 0)] * (at < hits))) for at in range(10))
    assert (result.papers.box_ap, result.papers.mask_ap, result.box_ap) == pytest.approx((papers, papers, coco), 1e-3)


def test_by_the_papers_rule_a_loser_gets_no_second_choice():
    labels = Label(BOX, 0), Label((12, 10, 22, 20), 0)
    result = analysed([(sample(*labels), found((BOX, 0.9, 0), (BOX, 0.8, 0)))])
    assert (result.default.recall, result.papers.recall) == (1, 0.5)


def test_only_the_papers_ap_counts_the_faintest_detections():
    result = analysed([(sample(Label(BOX, 0)), found((BOX, 0.005, 0)))])
    assert (result.box_ap, result.papers.box_ap) == (0, pytest.approx(0.995))


def test_the_papers_point_is_a_mean_over_classes_and_ignores_crowds():
    frames = [(sample(Label(BOX, 0)), found((BOX, 0.8, 0), (FAR, 0.3, 0)))] * 3
    frames.append((sample(Label(BOX, 1), Label(FAR, 0, crowd=True)), found((FAR, 0.9, 0))))
    result = analysed(frames)
    assert (result.papers.precision, result.papers.recall, result.default.recall) == (0.5, 0.5, 0.75)
    assert 0.34 < result.papers.threshold < 0.76
    curve = result.curves["a"]
    assert (curve.threshold[-1], curve.precision[29], curve.precision[30], curve.f1[-1]) == (0.8, 0.5, 1, 1)


@pytest.mark.parametrize(("side", "erased"), [(1, 16), (2, 11), (3, 4), (4, 1)])
def test_the_stride_4_grid_is_a_bilinear_shrink(side, erased):
    masks = [filled((x, y, x + side, y + side)) for x in range(4, 8) for y in range(4, 8)]
    assert sum(not mask_overlap.at_stride_4(mask).pixels.any() for mask in masks) == erased
    for mask in masks:
        shrunk = cv2.resize(mask.to_full(16, 16).astype(np.float32), (4, 4), interpolation=cv2.INTER_LINEAR)
        assert np.array_equal(mask_overlap.at_stride_4(mask).to_full(4, 4), shrunk >= 0.5)


def test_boundary_iou_sees_what_mask_iou_hides():
    pixels = analysed([(sample(outlined((0, 0, 100, 100))), found(((4, 0, 104, 100), 0.9, 0)))]).pixels
    assert pixels.mask_iou == pytest.approx(96 / 104)
    # The standard band is 7 px wide in this frame. Shared are the top and bottom strips, and 3 px of each side.
    shared = 2 * 7 * 96 + 2 * 3 * 86
    assert pixels.boundary_iou == pytest.approx(shared / (2 * (100**2 - 86**2) - shared))
    assert pixels.boundary_iou_2px == pytest.approx(384 / (2 * (100**2 - 96**2) - 384))


def test_pd_fa_and_niou():
    near, off = (12, 10, 22, 20), (13, 10, 23, 20)
    frames = [
        (sample(outlined(BOX)), found((near, 0.9, 1), (FAR, 0.4, 0))),
        (sample(outlined(BOX)), found((off, 0.9, 0))),
        (sample(), found(((0, 0, 2, 3), 0.9, 0))),
        (sample(), found()),
    ]
    pixels = analysed(frames).pixels
    assert (pixels.pd, pixels.fa) == (0.5, 106 / (4 * WIDTH * HEIGHT))
    assert (pixels.niou, pixels.iou) == pytest.approx(((80 / 120 + 70 / 130 + 0) / 3, 150 / 256))


def test_empty_masks_and_missing_masks():
    empty = Mask(0, 0, np.zeros((0, 0), bool))
    blank = replace(found((BOX, 0.9, 0)), mask_crops=(empty,))
    erased = sample(Label(BOX, 0, empty.to_rle(HEIGHT, WIDTH)))
    result = analysed([(sample(outlined(BOX)), blank), (erased, found((BOX, 0.9, 0)))])
    assert (result.mask_ap, result.papers.mask_ap, result.pixels.boundary_iou, result.pixels.pd) == (0, 0, 0, 0)
    boxes_only = analysed([(sample(outlined(BOX)), replace(blank, mask_crops=None))])
    assert (boxes_only.pixels, boxes_only.papers.mask_ap, boxes_only.box_ap) == (None, None, 1)


def test_the_confusion_matrix_has_a_background_row_and_column():
    frames = [
        (sample(Label(BOX, 0)), found((BOX, 0.9, 1), (BOX, 0.8, 0))),
        (sample(Label(BOX, 0)), found((BOX, 0.9, 1))),
        (sample(Label(BOX, 0)), found((BOX, 0.9, 1))),
        (sample(Label(BOX, 1)), found((FAR, 0.9, 0), (BOX, 0.4, 1))),
        (sample(Label(BOX, 1, crowd=True)), found((BOX, 0.9, 1))),
    ]
    assert analysed(frames).confusion == [[1, 2, 0], [0, 0, 1], [1, 1, 0]]


def test_the_worst_mistakes_come_first_and_a_recording_gives_few():
    frames = [(sample(Label(BOX, 0), name=str(at)), found((FAR, 0.5 + at / 100, 0), (BOX, 0.4, 0))) for at in range(20)]
    frames += [(sample(Label(BOX, 0), name="faint"), found((BOX, 0.1, 0)))]
    frames += [(sample(Label(BOX, 0), name="unseen"), found()), (sample(Label((0, 0, 40, 40), 0), name="big"), found())]
    frames += [(sample(name=f"clip#{at}", recording="clip"), found((FAR, 0.9 + at / 1000, 1))) for at in range(30)]
    result = analysed(frames)
    assert [it.image for it in result.worst_misses[:3]] == ["big", "unseen", "faint"]
    assert (result.worst_misses[2].confidence, result.worst_misses[2].iou) == pytest.approx((0.1, 1))
    assert [it.image for it in result.worst_false_alarms] == ["clip#29", *map(str, range(19, 20 - WORST, -1))]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["sky/coco/a/train2017/1.jpg", "sea/coco/b/val2017/1.jpg"], ["sky", "sea"]),
        (["set/train/images/day/1.png", "set/val/images/night/2.png", "set/val/images/3.png"], ["day", "night", "."]),
        (["day_images/1.png", "night_images/1.png"], ["day_images", "night_images"]),
        (["train/images/1.png", "valid/images/1.png", "test_images/1.png"], []),
        (["Video_IR/one.mp4#0", "Video_IR/two.mp4#0"], ["one", "two"]),
    ],
)
def test_backgrounds_follow_the_layout(names, expected):
    samples = [sample(name=name, recording=name[9:12] if "#" in name else None) for name in names]
    assert list(backgrounds(samples).values()) == expected


def test_masks_are_not_kept():
    box = (0, 0, WIDTH, HEIGHT)
    tracemalloc.start()
    analysed((sample(), found((box, 0.2, 0))) for _ in range(1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250 * WIDTH * HEIGHT
