import json
from pathlib import Path

import pytest
from evaluation.conftest import BOX, found, outlined, sample
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import irdrone
from irdrone.curation.synth import write_synthetic
from irdrone.datasets.records import Label
from irdrone.evaluation.scores import score as score_pairs


def score(samples, results, threshold):
    return score_pairs(zip(samples, results, strict=True), threshold)


def test_perfect_detections_score_1_and_none_score_0():
    samples = [sample(outlined(BOX))]
    perfect, blind = score(samples, [found((BOX, 0.9, 0))], 0.5), score(samples, [found()], 0.5)
    assert (perfect.box_ap, perfect.mask_ap, perfect.default.f1) == pytest.approx((1, 1, 1))
    assert (blind.box_ap, blind.mask_ap, blind.default.f1) == (0, 0, 0)


def test_repeats_wrong_classes_and_weak_detections_count_as_they_should():
    samples = [sample(Label(BOX, 0)), sample(Label(BOX, 1)), sample(Label(BOX, 0)), sample()]
    results = [found((BOX, 0.9, 0), (BOX, 0.8, 0)), found((BOX, 0.7, 0)), found((BOX, 0.3, 0)), found((BOX, 0.6, 1))]
    scores = score(samples, results, 0.5)
    point = scores.default
    assert (point.precision, point.recall, point.false_positives_per_frame) == (1 / 4, 1 / 3, 3 / 4)
    assert point.f1 == pytest.approx(2 / 7)
    assert scores.best.threshold < 0.3
    assert scores.mask_ap is None


def test_loose_labels_match_by_centre_and_give_no_ap():
    samples = [sample(Label(BOX, 0, loose=True))] * 2
    scores = score(samples, [found(((21, 14, 24, 16), 0.9, 0)), found(((23, 14, 26, 16), 0.9, 0))], 0.5)
    assert (scores.default.recall, scores.default.precision, scores.box_ap) == (0.5, 0.5, None)


def test_a_mix_is_judged_by_the_ap_of_its_tight_frames_and_the_f1_of_all():
    scores = score(
        [sample(Label(BOX, 0)), *[sample(Label(BOX, 0, loose=True))] * 2], [found((BOX, 0.9, 0)), found(), found()], 0.5
    )
    assert (scores.targets, scores.box_ap, scores.best.f1, scores.merit) == pytest.approx((3, 1, 0.5, 0.75))


def test_a_crowd_region_is_neither_target_nor_background():
    labels = Label(BOX, 0), Label((50, 0, 100, 80), 0, crowd=True)
    scores = score([sample(*labels)], [found(((60, 5, 65, 9), 0.95, 0), (BOX, 0.9, 0))], 0.5)
    assert (scores.targets, scores.default.precision, scores.box_ap) == (1, 1, pytest.approx(1))


def test_the_threshold_sits_mid_way_between_hits_and_false_positives():
    scores = score([sample(Label(BOX, 0))], [found((BOX, 0.8, 0), ((50, 50, 60, 60), 0.2, 0))], 0.5)
    assert scores.best.threshold == pytest.approx(0.5, abs=0.02)


def test_eval_agrees_with_stock_pycocotools_on_detect_output(cli, tmp_path):
    data = write_synthetic(tmp_path / "data", frames=40, width=320, height=256)
    status, out, _ = cli("eval", data, "--json")
    (labels,) = (path for path in data.rglob("*.json") if "test" in str(path.relative_to(data)))
    truth, results = COCO(labels), []
    detector = irdrone.Detector(conf=0.01)
    for image in truth.imgs.values():
        for item in detector(next(data.rglob(Path(image["file_name"]).name))).to_records():
            x1, y1, x2, y2 = item["xyxy"]
            ids = {"image_id": image["id"], "category_id": truth.getCatIds()[0], "score": item["confidence"]}
            results.append({**ids, "bbox": [x1, y1, x2 - x1, y2 - y1], "segmentation": item["mask"]})
    assert status == 0
    for kind, key in (("bbox", "box_ap"), ("segm", "mask_ap")):
        stock = COCOeval(truth, truth.loadRes(results), kind)
        stock.evaluate(), stock.accumulate(), stock.summarize()
        assert json.loads(out)[key] == pytest.approx(stock.stats[0], abs=1e-6)
        assert stock.stats[0] > 0.1

    assert cli("eval", data, "--class-map", "drone=kite")[0] == 2
    ignored = json.loads(cli("eval", data, "--class-map", "drone=", "--json")[1])
    assert (ignored["targets"], ignored["default"]["precision"]) == (0, 0)
    assert ignored["default"]["false_positives_per_frame"] > 1
