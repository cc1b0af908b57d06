import copy
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest

import irdrone
from irdrone.core import boxes
from irdrone.curation.synth import write_synthetic
from irdrone.datasets.synthetic import scene
from irdrone.exporting import formats
from irdrone.exporting.export import load_source
from irdrone.inference.families import detect_levels

PAPER_MODEL = Path(__file__).parents[2] / "weights" / "yolo11-au-ir.safetensors"
FRAME = scene(3, 1, 200, 144, (24, 24))[0]
LENIENT = {"ap_budget": 0.15, "recall_budget": 0.2}  # Over so few targets, one pixel moves AP by a point or two.
trace = formats.trace


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_synthetic(tmp_path_factory.mktemp("synthetic") / "data", frames=40, width=160, height=128)


@cache
def traced(architecture):
    return trace(*load_source(None if architecture == "scout" else PAPER_MODEL))


@pytest.fixture(autouse=True)
def trace_once(monkeypatch):
    monkeypatch.setattr(formats, "trace", lambda network, card: copy.deepcopy(traced(card.architecture)))


@pytest.mark.parametrize("model", [None, PAPER_MODEL], ids=["scout", "paper"])
@pytest.mark.parametrize(("suffix", "precision"), [(key, it) for key, all in formats.PRECISIONS.items() for it in all])
def test_every_format_and_precision_finds_what_its_source_does(data, tmp_path, model, suffix, precision):
    if suffix == ".xml" and not find_spec("openvino"):
        pytest.skip("OpenVINO is not installed on this kind of CPU")
    done = irdrone.export(tmp_path / f"new{suffix}", model, precision=precision, data=data, **LENIENT)
    assert sorted(tmp_path.iterdir()) == sorted(done.files)
    assert done.check.labelled
    runtime = formats.open_written(done.files[-1])
    assert runtime.card.training["export"]["precision"] == precision

    source = irdrone.Detector(model, runtime="torch", conf=0.1)
    expected = source(FRAME)
    for each in (runtime, *([formats.open_written(done.files[-1], "onnxruntime")] if suffix == ".onnx" else [])):
        found = detect_levels(each, FRAME, source.conf)
        assert boxes.iou(found.xyxy[:1], expected.xyxy[:1]).item() > 0.8
        assert found.confidence[0] == pytest.approx(expected.confidence[0], abs=0.15 if "int8" in precision else 0.02)
    if precision == "int8":  # Compiling for a size that keeps coming must not change its results.
        assert len({detect_levels(runtime, FRAME, source.conf).confidence.tobytes() for _ in range(11)}) == 1
    if suffix == ".onnx":
        kinds = {tensor.data_type for tensor in onnx.load(done.files[-1]).graph.initializer}
        assert (onnx.TensorProto.FLOAT16 in kinds) == (precision == "fp16")
        assert bool(kinds & {onnx.TensorProto.INT8, onnx.TensorProto.UINT8}) == ("int8" in precision)


def test_without_data_the_check_is_of_agreement_and_the_file_detects(cli, tmp_path):
    status, text, _ = cli("export", "--out", tmp_path / "a" / "new.onnx", "--json")
    check = json.loads(text)["check"]
    assert (status, check["labelled"], "synthetic" in check["frames"]) == (0, False, True)
    assert {"masks kept", "also in the source"} < {row["name"] for row in check["rows"]}
    assert len(irdrone.Detector(tmp_path / "a" / "new.onnx")(FRAME)) == 1


@pytest.mark.parametrize("labelled", [True, False])
def test_an_export_that_loses_targets_fails_and_leaves_nothing(cli, data, tmp_path, monkeypatch, labelled):
    def blinded(model):
        bias = next(it for it in model.graph.initializer if it.name == "propose/network.proposer.maps_out.bias")
        bias.CopyFrom(onnx.numpy_helper.from_array(np.float32([-30, 0, 0, 0, 0]), bias.name))
        return model

    monkeypatch.setattr(formats, "halved", blinded)
    call = "export", "--out", tmp_path / "a" / "new.onnx", "--precision", "fp16", *(("--data", data) * labelled)
    status, _, error = cli(*call)
    assert (status, "nothing was written" in error, "recall at" in error) == (1, True, True)
    assert not list(tmp_path.iterdir())


def test_torchscript_is_written_but_never_opened_for_a_user(data, tmp_path):
    (path,) = irdrone.export(tmp_path / "new.torchscript", data=data, **LENIENT).files
    with pytest.raises(irdrone.InputError, match="a model is"):
        irdrone.Detector(path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out new.pt", "the suffix"),
        ("--out new.onnx --precision int8", "needs --data"),
        ("--out new.torchscript --precision fp16", "the precisions"),
        ("--out new.onnx --ap-budget 2", "from 0 to 1"),
        ("--out new.onnx --model old.onnx", "an export already"),
        ("--out old.onnx", "exists"),
        ("--out taken.xml", "exists"),
    ],
)
def test_wrong_calls_change_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    for name in ("old.onnx", "taken.bin"):
        Path(name).write_text("mine")
    status, _, error = cli("export", *arguments.split())
    assert (status, cause in error) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


def test_the_papers_deployments_are_scored_and_timed(cli, data, monkeypatch):
    from irdrone.research import deployments

    monkeypatch.setattr(deployments, "ROWS", {key: it for key, it in deployments.ROWS.items() if "dynamic" in key})
    status, text, _ = cli("reproduce", "yolo11-au-ir", data, "--table", "deployment", "--model", "bundled", "--json")
    ((header, rows),) = json.loads(text)["tables"]
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert (status, [(row["runtime"], row["paper FPS"]) for row in rows]) == (
        0,
        [("onnxruntime", "1.55"), ("torch", "1.36")],
    )
    assert all(float(row["AP50"]) > 0.5 and float(row["FPS"]) > 0 for row in rows)
