from dataclasses import replace
from pathlib import Path

import motmetrics
import numpy as np
import pytest

from irdrone.datasets.records import Label, Sample
from irdrone.evaluation.alert_scores import AlertLedger
from irdrone.evaluation.clips import Clip, ClipFrame, Identities, Report, Truth, whole_clips
from irdrone.evaluation.track_scores import score_tracks, track_confusion

BOX, HALF = (0, 0, 10, 10), (0, 0, 10, 5)


def clip(label, reports):
    """Ten seconds at 1 fps of one object. `reports` gives each frame's (id, label, threat, is on it) tuples."""
    played = [
        ClipFrame(t, [Truth(0, label, BOX)], [Report(*it[:2], HALF, it[2], (0,) * it[3]) for it in reports(t)])
        for t in range(10)
    ]
    return Clip(label, played)


# The drone is track 1 in frames 2 to 5 and track 2 after; the bird passes for a drone in its last two frames.
DRONE = clip("drone", lambda t: [(1 if t < 6 else 2, "drone", 0.5 + t / 20, True)] * (t >= 2))
BIRD = clip("bird", lambda t: [(1, "bird", 0, True) if t < 8 else (1, "drone", 0.72, True)])
MISSED = clip("drone", lambda t: [(1, "drone", 0.3, False)] * (t == 4))


def test_alerts_are_counted_per_drone_and_per_hour():
    scores = AlertLedger([DRONE, BIRD, MISSED], ["drone"]).at(0.69)
    assert (scores.drones, scores.drones_alerted, scores.repeated_alerts, scores.false_alerts) == (2, 1, 1, 1)
    assert (scores.drone_clips, scores.drone_clips_alerted, scores.other_clips_alerted) == (2, 1, 1)
    assert scores.median_time_to_alert_s == 4
    assert scores.false_alerts_per_hour == pytest.approx(120)


@pytest.mark.parametrize(("budget", "usual", "alert_conf"), [(119, 0.5, 0.73), (121, 0.5, 0.5), (0, 0.99, 0.95)])
def test_a_budget_moves_the_threshold_no_further_than_it_must(budget, usual, alert_conf):
    assert AlertLedger([DRONE, BIRD, MISSED], ["drone"]).within(budget, usual).alert_conf == alert_conf


def test_identity_figures_follow_their_definitions():
    scores = score_tracks([DRONE, BIRD, MISSED], ["drone"])
    assert scores.identity_switches == 1
    assert scores.idf1 == pytest.approx(2 * (4 + 10) / (30 + 19))
    assert scores.state_accuracy == pytest.approx((8 * 0.5 + 0.5) / 20)
    assert (scores.drone_frames_on_target, scores.strays_per_frame) == (8 / 20, 3 / 30)


@pytest.mark.parametrize("seed", range(10))
def test_idf1_and_switches_agree_with_motmetrics(seed):
    rng, reference, played = np.random.default_rng(seed), motmetrics.MOTAccumulator(auto_id=True), []
    ids = np.arange(1, 5)
    for t in range(80):
        ids = rng.permutation(9)[:4] + 1 if rng.random() < 0.08 else ids
        truths = [Truth(it, "drone", BOX) for it in range(3) if rng.random() < 0.9]
        present = [it.identity for it in truths]
        reports = [
            Report(int(ids[it]), "drone", BOX, 1, (it,) * (it in present)) for it in range(4) if rng.random() < 0.8
        ]
        apart = [[0 if it in report.on else np.nan for report in reports] for it in present]
        reference.update(present, [it.track_id for it in reports], np.reshape(apart, (len(present), len(reports))))
        played.append(ClipFrame(t, truths, reports))
    theirs = motmetrics.metrics.create().compute(reference, metrics=["idf1", "num_switches"]).iloc[0]
    ours = score_tracks([Clip("a", played)], ["drone"])
    assert 0 < ours.idf1 == pytest.approx(theirs["idf1"])
    assert ours.identity_switches == theirs["num_switches"]


def test_a_caution_counts_as_noticing_and_an_earlier_alert_prevents_it():
    def one(on, threat):
        return Clip(
            "a",
            [ClipFrame(t, [Truth(0, "drone", BOX)], [Report(1, "drone", BOX, threat, on, t > 2)]) for t in range(5)],
        )

    scores = AlertLedger([one((0,), 0.5), one((), 0.5), one((), 0.95)], ["drone"]).at(0.9)
    assert (scores.drones_alerted, scores.drones_noticed, scores.other_cautions, scores.false_alerts) == (0, 1, 1, 1)


def test_tracks_are_judged_by_their_final_label():
    assert track_confusion([DRONE, BIRD, MISSED]) == {
        "background": {"drone": 1},
        "bird": {"drone": 1},
        "drone": {"drone": 2, "background": 1},
    }


def frames(labels, steps=range(12), recording="a"):
    return [Sample(f"a#{t}", Path("a"), 320, 256, tuple(labels(t)), t, recording=recording) for t in steps]


def test_objects_without_ids_are_told_apart_by_their_paths():
    def two(t):
        return [Label((9 * t, y, 9 * t + 8, y + 8), 0) for y in ((20, 60) if t % 2 else (60, 20))]

    samples = frames(two)
    namer = Identities(samples, ["bird"])
    seen = {(it.xyxy[1], it.identity) for sample in samples for it in namer.truths(sample, sample.frame / 30)}
    assert seen == {(60, 0), (20, 1)}


def test_only_unbroken_runs_are_clips():
    whole, thinned = frames(lambda _: []), frames(lambda _: [], range(0, 60, 5), "b")
    assert whole_clips([*whole, *thinned, *frames(lambda _: [], recording=None)]) == [whole]
    images = [replace(it, path=Path(f"cam2-{it.frame}.png"), frame=None) for it in (*whole, *thinned)]
    assert whole_clips(images) == [images[:12]]
