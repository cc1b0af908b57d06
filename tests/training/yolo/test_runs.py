"""Whole runs of the papers' models, a few steps long."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import irdrone
from irdrone.core.card import ModelCard
from irdrone.datasets.synthetic import scene
from irdrone.media.images import write_image
from irdrone.models.weights import read_tensors, save_model
from irdrone.training.initialisation import build_network
from irdrone.training.loop import Loop

PAPER = {"recipe": "paper", "size": 64, "batch": 8, "epochs": 2}
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from irdrone.cli.main import main; main(sys.argv[1:])"
IN_UNISON = """
import sys
import torch
from irdrone.training import run
from irdrone.training.yolo import task
run.release = lambda network, card, material, out: card
task.MOSAICS, task.WHOLE_FRAMES_FROM = 1, 0.3
real_step = run.Loop._step

def step(loop, *arguments):
    losses = real_step(loop, *arguments)
    weights = torch.cat([it.detach().flatten()[:9] for it in loop._network.parameters()])
    assert len(loop._context.gather(weights).unique(dim=0)) == 1
    assert len(loop._context.gather(torch.tensor(losses["class"])).unique()) == 2
    return losses

run.Loop._step = step
run.train(sys.argv[1], sys.argv[2], model="yolo11-au-ir-smoothed", steps=3)
"""


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr("irdrone.training.yolo.task.MOSAICS", 1)


def test_a_run_writes_files_that_detect_without_torch_and_evaluate(cli, data, tmp_path):
    assert cli("train", data, "--model", "s-drone-yolo", "--steps", 2, "--out", tmp_path / "run")[0] == 0
    detector = irdrone.Detector(tmp_path / "run", conf=0)
    assert (detector.card.architecture, detector.card.masks, detector.card.input_size) == ("s-drone-yolo", False, None)
    assert len(detector(np.zeros((1, 1), np.uint16))) <= 1
    write_image(tmp_path / "odd.png", scene(0, 1, 101, 67)[0])
    call = ["detect", tmp_path / "odd.png", "--model", tmp_path / "run", "--conf", "0", "--jsonl", "-"]
    line = json.loads(subprocess.run([sys.executable, "-c", WITHOUT_TORCH, *call], capture_output=True).stdout)
    assert line["detections"][0]["xyxy"] == detector(tmp_path / "odd.png").xyxy[0].tolist()
    assert irdrone.evaluate(data, tmp_path / "run").mask_ap is None


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("model", ["s-drone-yolo", "yolo11-au-ir-smoothed"])
@pytest.mark.parametrize("settings", [{"steps": 9}, PAPER], ids=["crop", "paper"])
def test_a_run_on_cuda_gives_a_model_for_the_cpu(data, tmp_path, model, settings):
    assert irdrone.train(data, tmp_path, model=model, device="cuda", **settings).training["device"] == "cuda"
    assert irdrone.evaluate(data, tmp_path).box_ap is not None


def test_the_paper_recipe_learns_from_colour_boxes_and_detects_in_colour(cli, tmp_path):
    frame = np.dstack([scene(seed, 1, 96, 64)[0] for seed in range(3)])
    for part, count in (("train", 5), ("val", 1), ("test", 1)):
        for kind in ("images", "labels"):
            (tmp_path / "data" / part / kind).mkdir(parents=True)
        for index in range(count):
            write_image(tmp_path / "data" / part / "images" / f"{index}.png", frame)
            (tmp_path / "data" / part / "labels" / f"{index}.txt").write_text("0 0.5 0.5 0.2 0.2")
    (tmp_path / "data" / "data.yaml").write_text("train: train/images\nval: val/images\ntest: test/images\nnames: [a]")
    options = "--recipe paper --epochs 3 --batch 2 --size 64"
    assert (
        cli("train", tmp_path / "data", "--model", "yolo11-au-ir", *options.split(), "--out", tmp_path / "run")[0] == 0
    )

    detector = irdrone.Detector(tmp_path / "run", conf=0)
    card = detector.card
    assert (card.masks, card.input_size, card.training["steps"], options in card.commands[0]) == (False, 64, 9, True)
    assert [it["step"] for it in json.loads((tmp_path / "run" / "curves.json").read_text())["validations"]] == [3, 6, 9]
    seen, run = [], detector.runtime.run
    detector.runtime.run = lambda stage, images: seen.append(images) or run(stage, images)
    assert detector(frame[:, :64].repeat(2, 0).repeat(2, 1)).xyxy.max() > 64
    np.testing.assert_array_equal(seen[0][0], frame[:, :64].transpose(2, 0, 1))
    kept, state = (read_tensors(tmp_path / "run" / f"{name}.safetensors")[0] for name in ("model", "checkpoint"))
    assert torch.equal(kept["stem.conv.weight"], state["optimiser.average.stem.conv.weight"])
    assert not torch.equal(kept["stem.conv.weight"], state["weights.stem.conv.weight"])


@pytest.mark.usefixtures("no_export")
@pytest.mark.parametrize("settings", [{"steps": 9}, PAPER], ids=["crop", "paper"])
def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(data, tmp_path, monkeypatch, settings):
    monkeypatch.setattr("irdrone.training.optimisers._WARM_STEPS", 1)  # So that the stop falls between two updates.
    monkeypatch.setattr("irdrone.training.yolo.crops._LEAST_HEAT", 0)
    irdrone.train(data, tmp_path / "whole", model="yolo11-au-ir-smoothed", **settings)
    real_step = Loop._step
    with monkeypatch.context() as patch:
        patch.setattr("irdrone.training.loop.CHECKPOINT_EVERY_S", 0)
        patch.setattr(Loop, "_step", lambda loop, step, at: sys.exit() if step == 5 else real_step(loop, step, at))
        with pytest.raises(SystemExit):
            irdrone.train(data, tmp_path / "broken", model="yolo11-au-ir-smoothed", **settings)
    stopped = read_tensors(tmp_path / "broken" / "checkpoint.safetensors")[0]
    assert stopped["atfl.count"] > 0
    if settings == PAPER:
        assert stopped["optimiser.count.waiting"] > 0
        assert stopped["atfl.mean"] < 0.5
    else:
        assert stopped["mining.seen"] > 0
    irdrone.train(data, tmp_path / "broken", model="yolo11-au-ir-smoothed", resume=True, **settings)
    whole, resumed = (read_tensors(tmp_path / name / "checkpoint.safetensors")[0] for name in ("whole", "broken"))
    assert [name for name in whole if not torch.equal(whole[name], resumed[name])] == []


def test_two_processes_learn_from_different_batches_and_keep_the_same_weights(data, tmp_path):
    (tmp_path / "run.py").write_text(IN_UNISON)
    start = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    subprocess.run([*start, "--nproc-per-node", "2", tmp_path / "run.py", data, tmp_path / "run"], check=True)
    assert read_tensors(tmp_path / "run" / "checkpoint.safetensors")[0]["atfl.sum"].shape == (2,)


@pytest.mark.usefixtures("no_export")
def test_fine_tuning_pairs_classes_by_name_and_may_add_masks(data, tmp_path):
    card = ModelCard("yolo11-au-ir", ("bird", "kite"), masks=False, input_size=64)
    parent = build_network(card, None, 1)
    child = build_network(replace(card, classes=("drone", "kite"), masks=True), (parent, card), 2)
    assert torch.equal(child.p5.merge.conv.weight, parent.p5.merge.conv.weight)
    for ours, theirs in zip(child.head.class_towers, parent.head.class_towers, strict=True):
        assert torch.equal(ours.classes_out.weight[1], theirs.classes_out.weight[1])
        assert torch.equal(ours.classes_out.weight[0], theirs.classes_out.weight.mean(0))

    save_model(tmp_path / "half.safetensors", parent, card, half=True)
    tuned = irdrone.train(data, tmp_path / "run", model=tmp_path / "half.safetensors", steps=1, rate=1e-6)
    assert (tuned.architecture, tuned.classes, tuned.masks, tuned.input_size) == (
        "yolo11-au-ir",
        ("drone",),
        True,
        None,
    )
    kept = read_tensors(tmp_path / "run" / "checkpoint.safetensors")[0]["best.p5.merge.conv.weight"]
    torch.testing.assert_close(kept, parent.p5.merge.conv.weight, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model scout --recipe paper", "scout has no paper recipe"),
        ("--model yolo11n-seg --recipe fast", "crop or paper"),
        ("--model yolo11n-seg --size 640", "--size belongs to --recipe paper"),
        ("--model yolo11n-seg --recipe paper --size 100", "multiple of 32"),
        ("--model yolo11n-seg --recipe paper --batch 0", "--batch must be at least 1"),
        ("--model yolo11n-seg --recipe paper --epochs 1 --steps 1", "not in several"),
        ("--model yolo11", "irdrone models"),
    ],
)
def test_a_wrong_call_is_named_before_anything_is_written(cli, data, tmp_path, options, cause):
    status, _, err = cli("train", data, *options.split(), "--out", tmp_path / "run")
    assert (status, cause in err, len(err.splitlines()), (tmp_path / "run").exists()) == (2, True, 1, False)
