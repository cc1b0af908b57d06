import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import irdrone
from irdrone.datasets.synthetic import scene
from irdrone.evaluation import timing
from irdrone.media.images import write_image
from irdrone.research import bench as module
from irdrone.research.published import PAPERS

QUICK = ("--warmup", 1, "--runs", 2, "--threads", 1)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read on Linux only")


class Slow:
    """The bundled model on a clock that only its networks move: 1 s a scan and 10 s a close look."""

    def __init__(self, runtime):
        self.name, self.card, self._runtime, self.now, self.ran = runtime.name, runtime.card, runtime, 0, []

    def run(self, stage, *inputs):
        self.now += {"propose": 1, "refine": 10}[stage]
        self.ran.append(stage)
        return self._runtime.run(stage, *inputs)


@pytest.fixture
def slow(detector, monkeypatch):
    runtime = Slow(detector.runtime)
    clock = SimpleNamespace(perf_counter=lambda: runtime.now, process_time=lambda: 1.5 * runtime.now)
    monkeypatch.setattr(timing, "time", clock)
    monkeypatch.setattr(timing, "open_runtime", lambda *_: runtime)
    return runtime


def test_time_goes_to_the_stage_that_spent_it(slow, detector, monkeypatch):
    def find(runtime, levels, conf):
        slow.now += 100
        runtime.run("propose", np.zeros((1, 1, 36, 36), np.uint8))
        slow.now += 1000
        runtime.run("refine", np.zeros((1, 1, 48, 48), np.float32), np.ones((1, 1), np.float32))
        slow.now += 10000
        return ()

    watch, frame = timing.Stopwatch(slow), scene(0, 2)[0]
    assert watch.detect(frame) == len(detector(frame)) > 0
    monkeypatch.setattr(timing, "detect_levels", find)
    monkeypatch.setattr(slow, "_runtime", SimpleNamespace(run=lambda *_: ()))
    watch.detect(frame)
    expected = {"input rule": 0, "before": 100, "propose": 1, "between": 1000, "refine": 10, "after": 10000}
    assert list(watch.seconds.items()) == list(expected.items())


def test_the_protocol_times_the_networks_alone_after_a_warm_up(slow, tmp_path):
    np.save(tmp_path / "0.npy", scene(0, 1, 96, 96, (16, 20))[0])
    measured = timing.measure_file("bundled", None, None, frames=[str(tmp_path / "0.npy")], warmup=3, runs=7)
    assert measured["calls_per_frame"] == {"propose": 1, "refine": 1}
    assert slow.ran.count("refine") == (3 + 7) + 1 + (3 + 7)  # Whole frames, the one to repeat, and its passes.
    assert measured["stages"]["whole frame"]["median_ms"] == measured["forward"]["p99_ms"] == 11_000
    assert measured["forward"]["fps"] == pytest.approx(1 / 11)
    assert measured["cpu_percent"] == 150


def test_percentiles():
    spread = timing.spread([0.001] * 97 + [0.101] * 3)
    assert spread == pytest.approx({"median_ms": 1, "p99_ms": 101, "mean_ms": 4})


def test_the_bundled_model_is_timed_without_torch(tmp_path):
    program = "import sys; sys.modules['torch'] = sys.modules['onnx'] = None; from irdrone.cli.main import main; main()"

    def run(*arguments):
        call = [sys.executable, "-c", program, "bench", *map(str, arguments)]
        return subprocess.run(call, capture_output=True, encoding="utf-8", check=False)

    done = run(*QUICK, "--size", "160x120")
    assert done.returncode == 0
    for words in ("input rule", "propose", "between", "refine", "forward FPS", "Synthetic frames: 2, of 160×120"):
        assert words in done.stdout
    assert "GFLOPs are counted where the train extra is installed" in done.stdout
    refused = run("--model", "yolo11-au-ir")
    assert refused.returncode == 2
    assert "train extra" in refused.stderr


def test_a_name_gets_random_weights_and_is_counted_at_the_frames_size(cli):
    status, out, _ = cli("bench", "--model", "yolo11-au-ir", "--size", "64x64", "--runtime", "torch", *QUICK, "--json")
    (cost,) = json.loads(out)["models"]
    assert (status, cost["random_weights"], cost["runtime"]) == (0, True, "torch")
    assert cost["parameters"] == 2_139_201
    assert cost["gflops"] == pytest.approx(8.4 / 100, rel=0.01)  # A hundredth of the pixels of 640×640.
    assert list(cost["stages"]) == ["input rule", "before", "predict", "after", "whole frame"]


@linux_only
def test_peak_memory_is_each_rows_own(tmp_path):
    ballast = np.ones(1 << 30, np.uint8)
    write_image(tmp_path / "raw.png", scene(0, 1, 96, 64, (12, 12))[0].astype(np.uint16) + 7800)
    result = irdrone.bench(["yolo11n-seg-eadown", "bundled"], sources=tmp_path, warmup=0, runs=1, threads=1)
    large, small = (cost.peak_memory_mb for cost in result.models)
    assert 20 < small < large < ballast.nbytes / 2**20
    assert (result.synthetic, result.sizes) == (False, [(96, 64)])
    assert [row[0] for row in result.tables()[-1].rows] == ["yolo11n-seg-eadown (random)", "bundled"]


@pytest.mark.parametrize("paper", PAPERS)
def test_an_ablation_is_the_papers_rows(paper, monkeypatch, slow, tmp_path):
    monkeypatch.setattr(module, "_with_random_weights", lambda *_: "bundled")
    monkeypatch.setattr(module, "measure_apart", lambda label, **arguments: timing.measure_file(**arguments))
    result = irdrone.bench(ablation=paper, size=(64, 64), warmup=0, runs=1)
    assert [cost.model for cost in result.models] == [row.model for row in PAPERS[paper].rows]
    assert all(cost.random_weights for cost in result.models)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--runs", 0], 2, "at least 1"),
        (["--warmup", -1], 2, "at least 0"),
        (["--size", "640"], 2, "WIDTHxHEIGHT"),
        (["--size", "8x8"], 2, "at least 32"),
        (["--size", "99999x99999"], 2, "at most"),
        (["--size", "64x64", "a.png"], 2, "keep their own"),
        (["--ablation", "scout"], 2, "s-drone-yolo or yolo11-au-ir"),
        (["--model", "yolo12"], 2, "irdrone models"),
        (["--model", "missing.onnx"], 1, "no such model"),
        (["--model", "scout", "--runtime", "tensorrt"], 2, "the runtime is"),
        (["missing.png"], 1, "missing.png"),
    ],
)
def test_a_wrong_call_gets_one_line(cli, arguments, status, words):
    code, out, error = cli("bench", *arguments)
    assert (code, out, error.count("\n")) == (status, "", 1)
    assert words in error
