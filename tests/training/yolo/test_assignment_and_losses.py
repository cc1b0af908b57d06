import math

import numpy as np
import pytest
import torch

from irdrone.core import boxes
from irdrone.models.yolo import Head, Predictions
from irdrone.training.yolo.assignment import LEAST_SCORE, Positives, assign, complete_iou
from irdrone.training.yolo.atfl import Smoothed, released_weights
from irdrone.training.yolo.losses import distribution_focal, mask_loss, yolo_losses
from irdrone.training.yolo.truth import OUTLINE, Target, Truth

ANCHORS = Head((8, 8, 8), 1, light=True).anchors([torch.zeros(1, 1, 8 >> it, 8 >> it) for it in range(3)])


def truth_of(*xyxy, **traits):
    return Truth.of([Target(0, np.array(box), 0, **traits) for box in xyxy])


def fresh(strides_wide, images=1):
    reach = ANCHORS[:, 2:] * strides_wide / 2
    found = torch.cat([ANCHORS[:, :2] - reach, ANCHORS[:, :2] + reach], 1)
    return torch.full((images, len(ANCHORS), 1), -7.0), found.repeat(images, 1, 1)


def test_ciou_of_known_pairs():
    a = torch.tensor([[0.0, 0, 4, 4], [0, 0, 2, 2], [0, 0, 4, 2]])
    b = torch.tensor([[0.0, 0, 4, 4], [4, 0, 6, 2], [1, -1, 3, 3]])
    v = 4 / math.pi**2 * (math.atan(2) - math.atan(0.5)) ** 2
    assert complete_iou(a, b).tolist() == pytest.approx([1, -16 / 40, 1 / 3 - v * v / (2 / 3 + v)], abs=1e-6)


@pytest.mark.parametrize("side", [1, 2, 3, 6, 16])
@pytest.mark.parametrize("strides_wide", [2, 15])
def test_a_tiny_target_anywhere_gets_a_near_positive_with_a_score_that_teaches(side, strides_wide):
    centres = np.random.default_rng(side).uniform(side / 2, 64 - side / 2, (40, 2))
    truth = Truth.of([Target(image, boxes.around(it, np.full(2, side)), 0) for image, it in enumerate(centres)])
    target, anchor, score = assign(ANCHORS, *fresh(strides_wide, 40), truth)
    assert all(score[target == index].max() >= LEAST_SCORE - 1e-6 for index in range(40))
    assert np.abs(ANCHORS[anchor, :2].numpy() - centres[target]).max() < 8


def test_targets_on_top_of_each_other_each_keep_an_anchor_of_their_own():
    truth = truth_of(*([30 + it / 4, 30, 33 + it / 4, 33] for it in range(9)), [20, 20, 44, 44])
    target, anchor, _ = assign(ANCHORS, *fresh(2), truth)
    assert set(target.tolist()) == set(range(10))
    assert len(anchor.unique()) == len(anchor)


def test_scores_follow_the_task_aligned_metric():
    torch.manual_seed(0)
    true = torch.tensor([6.0, 10, 54, 50])
    logits, found = torch.randn(1, len(ANCHORS), 1), true + 3 * torch.randn(1, len(ANCHORS), 4)
    overlap = complete_iou(found[0], true)
    inside = ((ANCHORS[:, :2] > true[:2]) & (ANCHORS[:, :2] < true[2:])).all(1)
    metric, best = (logits[0, :, 0].sigmoid() ** 0.5 * overlap**6 * inside).topk(10)
    _, anchor, score = assign(ANCHORS, logits, found, truth_of(true.tolist()))
    assert anchor.tolist() == sorted(best.tolist())
    torch.testing.assert_close(score, (metric / metric[0] * overlap[best].max())[best.argsort()])


def test_a_contested_anchor_goes_to_the_target_that_it_overlaps_most():
    logits, found = fresh(2)
    found[0, 27] = torch.tensor([22.0, 22, 38, 38])  # The anchor at (28, 28).
    target, anchor, _ = assign(ANCHORS, logits, found, truth_of([18, 18, 34, 34], [22, 22, 38, 39]))
    assert target[anchor == 27].tolist() == [1]


def test_dfl_shares_a_distance_between_two_bins():
    edges = torch.randn(1, 4, 16).log_softmax(-1)
    loss = distribution_focal(edges, torch.tensor([[100.0, 100, 8]]), torch.tensor([[90.0, 84, 99, 900]]))
    left, top, right, bottom = edges[0]
    sides = 0.75 * left[1] + 0.25 * left[2] + top[2] + right[0] + 0.01 * bottom[14] + 0.99 * bottom[15]
    assert loss.item() == pytest.approx(-sides.item() / 4, rel=1e-4)


def test_the_mask_loss_reads_prototypes_where_the_box_is():
    outline = np.zeros((OUTLINE, OUTLINE), np.float32)
    outline[: OUTLINE // 4, : OUTLINE // 2] = 1
    truth = Truth.of([Target(0, np.array([0, 0, 9, 9]), 0), Target(1, np.array([40, 8, 72, 24]), 0, outline=outline)])
    prototypes = torch.full((2, 1, 8, 24), -200.0)
    prototypes[1, 0, :3, :14] = 200
    positives = Positives(torch.tensor([0, 1]), torch.tensor([0, 0]), torch.ones(2))
    assert mask_loss(torch.ones(2, 1), prototypes, positives, truth) < 0.1
    assert mask_loss(torch.ones(2, 1), prototypes.roll(1, 3), positives, truth) > 1
    assert mask_loss(torch.zeros(2, 1), prototypes, positives, truth).item() == pytest.approx(math.log(2))


def test_ignored_regions_and_loose_boxes_teach_only_what_they_know():
    logits = torch.full((1, len(ANCHORS), 1), -30.0)
    logits[0, 27] = 0
    raw, box = Predictions(ANCHORS, logits, torch.zeros(1, len(ANCHORS), 4, 16), None, None), [20, 20, 36, 36]
    assert yolo_losses(raw, truth_of())["class"].item() == pytest.approx(0.5 * math.log(2))
    assert sum(yolo_losses(raw, truth_of(box, ignored=True)).values()) < 1e-6
    assert [value.item() > 0 for value in yolo_losses(raw, truth_of(box, loose=True)).values()] == [False, True, False]


@pytest.mark.parametrize(
    ("logit", "wanted", "weight"),
    [(0, 0, 1), (0, 0.7, 1), (2, 0, 1.986), (5, 0, 7.446), (-5, 0.8, 1.510), (-10, 1, 57.65)],
)
def test_released_atfl_weights(logit, wanted, weight):
    assert released_weights(torch.tensor([logit]), torch.tensor([wanted])).item() == pytest.approx(weight, rel=5e-4)


def test_released_atfl_takes_its_easy_exponent_from_the_batch():
    logits = torch.tensor([0.1, 0.3]).logit()
    assert released_weights(logits, torch.zeros(2))[0].item() == pytest.approx(0.1 ** -math.log(0.8), rel=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("weighing", [released_weights, Smoothed()])
def test_atfl_stays_finite_for_confident_mistakes(dtype, weighing):
    logits = torch.tensor([9, 18, 90, -10, -90, -90, 90], dtype=dtype, requires_grad=True)
    weights = weighing(logits, torch.tensor([0.0, 0, 0, 1, 1, 0, 1]))
    weights.sum().backward()
    assert weights.isfinite().all()
    assert logits.grad.isfinite().all()


def test_smoothed_atfl_changes_its_exponent_only_between_epochs():
    atfl, logits, wanted = Smoothed(), torch.tensor([0.2, 0.4, 0.1]).logit(), torch.tensor([1.0, 1, 0])
    for mean in (0.5, 0.05 * 0.5 + 0.95 * 0.3):
        for _ in range(2):
            expected = [base ** -math.log(mean) for base in (1.3, 1.1, 0.1)]
            assert atfl(logits, wanted).tolist() == pytest.approx(expected, rel=1e-4)
        atfl.end_epoch()
    atfl.state["mean"].fill_(0.001)
    atfl.end_epoch()
    assert atfl(logits, wanted)[2].item() == pytest.approx(0.1**2, rel=1e-3)
