import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

import irdrone
from irdrone.core.errors import TrainingError
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.synthetic import clutter
from irdrone.inference.runtimes import BUNDLED
from irdrone.media.images import read_image, write_image
from irdrone.models.weights import read_tensors, save_model
from irdrone.training.initialisation import build_network, load_parent
from irdrone.training.loop import Loop

# A run that saves at every step, checks that its processes hold the same weights, and leaves out the export.
QUICK_RUN = """
import sys
from irdrone.training import run
run.release = lambda network, card, material, out: card
real_step = run.Loop._step

def step_in_unison(loop, *arguments):
    losses = real_step(loop, *arguments)
    assert len(loop._context.gather(loop._network.proposer.maps_out.weight.detach()).unique(dim=0)) == 1
    return losses

run.Loop._step = step_in_unison
sys.modules["irdrone.training.loop"].CHECKPOINT_EVERY_S = 0
run.train(sys.argv[1], sys.argv[2], negatives=sys.argv[3], model="bundled", steps=12, resume=len(sys.argv) > 4)
"""


def checkpoint(out):
    tensors, metadata = read_tensors(out / "checkpoint.safetensors")
    return tensors, json.loads(metadata["irdrone_checkpoint"])


def test_training_from_scratch_learns_and_its_files_agree(cli, data, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in data.rglob("*")}
    assert cli("train", data, "--model", "scout", "--steps", 150, "--credit", "Ours; CC0", "--out", tmp_path)[0] == 0
    assert {path: path.stat().st_mtime_ns for path in data.rglob("*")} == before
    names = ["checkpoint.safetensors", "curves.json", "curves.png", "model.onnx", "model.safetensors"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names

    fast, exact = irdrone.Detector(tmp_path), irdrone.Detector(tmp_path / "model.safetensors")
    assert fast.card == exact.card
    assert fast.card.sources == ("Ours; CC0",)
    assert "--model scout --steps 150" in fast.card.commands[0]
    assert fast.conf == fast.card.training["validation"]["threshold"]
    for detector in (fast, exact):
        scores = irdrone.evaluate(data, detector)
        assert scores.box_ap50 > 0.8
        assert scores.mask_ap50 > 0.6


def test_fine_tuning_on_colour_boxes_learns_new_classes_and_keeps_masks(data, tmp_path):
    for index, (sample, pixels) in enumerate(load_frames(open_dataset(data).samples)):
        for kind in ("images", "labels"):
            (tmp_path / "yolo" / sample.part / kind).mkdir(parents=True, exist_ok=True)
        folder = tmp_path / "yolo" / sample.part
        write_image(folder / "images" / f"{index}.png", np.dstack([pixels, pixels, pixels // 2]))
        rows = [
            f"{int(x2 - x1 > 24)} {(x1 + x2) / 320} {(y1 + y2) / 256} {(x2 - x1) / 160} {(y2 - y1) / 128}"
            for x1, y1, x2, y2 in (label.xyxy for label in sample.labels)
        ]
        (folder / "labels" / f"{index}.txt").write_text("\n".join(rows))
    (tmp_path / "yolo" / "data.yaml").write_text(
        "train: train/images\nval: val/images\ntest: test/images\nnames: [far, near]"
    )
    card = irdrone.train(tmp_path / "yolo", tmp_path / "run", model="bundled", steps=60)
    assert (card.classes, card.alert_classes, card.masks) == (("far", "near"), ("far", "near"), True)
    assert card.sources[:-1] == irdrone.Detector().card.sources
    assert irdrone.evaluate(tmp_path / "yolo", irdrone.Detector(tmp_path / "run")).default.f1 > 0.7
    either = irdrone.evaluate(data, irdrone.Detector(tmp_path / "run"), class_map={"drone": "near"})
    assert either.mask_ap50 > 0.7 * either.box_ap50 > 0


@pytest.mark.parametrize("processes", [1, 2])
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(data, tmp_path, processes):
    def start(out, *more):
        port = free_port()
        place = {"WORLD_SIZE": str(processes), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": "1"}
        command = [sys.executable, "-c", QUICK_RUN, data, tmp_path / out, tmp_path / "clutter.png", *more]
        return [subprocess.Popen(command, env=os.environ | place | {"RANK": str(rank)}) for rank in range(processes)]

    write_image(tmp_path / "clutter.png", clutter(0))
    assert [process.wait() for process in start("whole")] == [0] * processes
    context = start("broken")
    while (
        not (tmp_path / "broken" / "checkpoint.safetensors").exists() or checkpoint(tmp_path / "broken")[1]["step"] < 4
    ):
        assert context[0].poll() is None
        time.sleep(0.05)
    for process in context:
        process.kill()
        process.wait()
    assert checkpoint(tmp_path / "broken")[1]["step"] < 12
    assert [process.wait() for process in start("broken", "resume")] == [0] * processes

    (whole, story), (resumed, resumed_story) = checkpoint(tmp_path / "whole"), checkpoint(tmp_path / "broken")
    assert whole.keys() == resumed.keys()
    assert [name for name in whole if not torch.equal(whole[name], resumed[name])] == []
    assert story["validations"] == resumed_story["validations"]
    assert whole["mining.seen"].min() > 0
    assert len({peaks.numpy().tobytes() for peaks in whole["mining.peaks"]}) == processes


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.mark.usefixtures("no_export")
def test_a_run_is_never_overwritten_and_resumes_only_as_it_began(cli, data, tmp_path):
    data = shutil.copytree(data, tmp_path / "data")
    call = ("train", data, "--model", "bundled", "--steps", 1, "--out", tmp_path / "run")
    assert "no checkpoint" in cli(*call, "--resume")[2]
    assert cli(*call)[0] == 0
    saved = (tmp_path / "run" / "checkpoint.safetensors").read_bytes()
    for more, cause in [
        ((), "already holds a run"),
        (("--resume", "--seed", 1), "seed was 0 and is now 1"),
        (("--resume", "--steps", 2), "steps was 1"),
        (("--resume", "--model", "scout"), "starting model"),
        (("--minutes", 1), "not both"),
        (("--model", "scuot"), "not scout"),
        (("--out", data / "run"), "inside the dataset"),
        (("--out", tmp_path / "other", "--negatives", data / "images" / "test"), "cannot be a negative"),
    ]:
        status, _, err = cli(*call, *more)
        assert (status, cause in err) == (2, True), err
    assert "inside the dataset" in cli("train", next(data.rglob("*train.json")), *call[2:-1], data / "run")[2]
    image = next(path for path in sorted(data.rglob("*.png")) if "train" in str(path.relative_to(data)))
    write_image(image, 255 - read_image(image))
    assert "data checksum" in cli(*call, "--resume")[2]
    assert (tmp_path / "run" / "checkpoint.safetensors").read_bytes() == saved


@pytest.mark.usefixtures("no_export")
def test_test_frames_are_never_read_and_minutes_end_a_run(data, tmp_path):
    data = shutil.copytree(data, tmp_path / "data")
    for sample in open_dataset(data).samples:
        if sample.part == "test":
            sample.path.write_bytes(sample.path.read_bytes()[:100])
    card = irdrone.train(data, tmp_path / "run", model="bundled", minutes=1e-6)
    assert card.training["steps"] == 1


@pytest.mark.usefixtures("no_export")
def test_fine_tuning_that_only_harms_keeps_the_starting_weights(cli, data, tmp_path):
    status, _, err = cli("train", data, "--model", "bundled", "--steps", 2, "--rate", 1, "--out", tmp_path)
    assert (status, "did not beat the starting weights" in err) == (0, True)
    kept, start = checkpoint(tmp_path)[0], read_tensors(BUNDLED / "model.safetensors")[0]
    assert all(torch.equal(kept[f"best.{name}"], value) for name, value in start.items() if "classes_out" not in name)


@pytest.mark.usefixtures("no_export")
def test_a_model_is_not_scored_on_the_unsplit_frames_that_it_learned(data, tmp_path):
    shutil.copytree(data / "images" / "train", tmp_path / "site")
    shutil.copy(data / "annotations" / "instances_train.json", tmp_path / "site" / "labels.json")
    detector = irdrone.Detector()
    assert irdrone.evaluate(tmp_path / "site", detector).frames == 28
    detector.card = irdrone.train(tmp_path / "site", tmp_path / "run", model="bundled", steps=1)
    assert irdrone.evaluate(tmp_path / "site", detector).frames == 4


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(data, tmp_path, monkeypatch):
    real_step = Loop._step

    def poisoned(loop, step, rate):
        if step == 3:
            loop._network.proposer.maps_out.bias.data[0] = torch.nan
        return real_step(loop, step, rate)

    monkeypatch.setattr(Loop, "_step", poisoned)
    monkeypatch.setattr("irdrone.training.loop.CHECKPOINT_EVERY_S", 0)
    with pytest.raises(TrainingError, match="not finite at step 3"):
        irdrone.train(data, tmp_path, model="scout", steps=100)
    tensors, journal = checkpoint(tmp_path)
    assert journal["step"] == 3
    assert all(value.isfinite().all() for value in tensors.values())
    assert not (tmp_path / "model.onnx").exists()


def test_a_teacher_lends_its_refiner_and_only_the_proposer_learns(cli, data, tmp_path, no_export):
    parent, path = load_parent("bundled"), tmp_path / "teacher.safetensors"
    card = replace(parent[1], classes=("drone",), commands=("irdrone train its own",))
    network = build_network(card, parent, 0)
    network.refiner.classes_out.weight.data += 1
    save_model(path, network, card)
    call = "train", data, "--steps", 60, "--out", tmp_path, "--model"
    assert cli(*call, "scout-fast", "--teacher", path)[0] == 0
    (kept, journal), teacher = checkpoint(tmp_path), read_tensors(path)[0]
    for name in (name for name in teacher if name.startswith("refiner.")):
        assert torch.equal(kept[f"best.{name}"], teacher[name])
    assert journal["losses"][-1]["teacher"] < journal["losses"][0]["teacher"]
    assert journal["validations"][-1]["f1"] > 0.5
    assert "teacher" in cli(*call, "scout-fast", "--resume")[2]

    # A trained student keeps its own proposer, and both histories.
    card = irdrone.train(data, tmp_path / "again", model="bundled-fast", teacher=path, steps=1, rate=1e-9)
    kept, (student, earlier) = checkpoint(tmp_path / "again")[0], load_parent("bundled-fast")
    for name, value in student.proposer.named_parameters():
        torch.testing.assert_close(kept[f"best.proposer.{name}"], value)
    assert torch.equal(kept["best.refiner.classes_out.weight"], teacher["refiner.classes_out.weight"])
    assert card.architecture == "scout-fast"
    assert card.commands[:-1] == (*earlier.commands, "irdrone train its own")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--model yolo11-au-ir --teacher bundled", "goes with"),
        ("--model scout --teacher scout", "a trained scout"),
        ("--model scout --teacher bundled", "bird, helicopter, and the data's drone"),
    ],
)
def test_a_teacher_must_suit_its_student(cli, data, tmp_path, arguments, cause):
    status, _, error = cli("train", data, "--steps", 1, "--out", tmp_path, *arguments.split())
    assert (status, cause in error) == (2, True)
