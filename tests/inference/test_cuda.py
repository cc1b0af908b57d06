"""What CUDA inference adds: batches, padding and graphs. All but the last test stand a CPU in for the GPU."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import irdrone
from irdrone.core import boxes
from irdrone.datasets.synthetic import scene
from irdrone.exporting.export import load_source
from irdrone.inference import torch_runtime
from irdrone.inference.families import detect_levels
from irdrone.inference.torch_runtime import Batching

FRAMES = [scene(seed, 1 + seed % 3, 160, 128, (16, 24))[0] for seed in range(6)]


def assert_alike(results, expected):
    for found, wanted in zip(results, expected, strict=True):
        assert len(found) == len(wanted) > 0
        assert boxes.iou(found.xyxy, wanted.xyxy).max(1).min() > 0.8


def test_waiting_calls_of_one_kind_share_a_pass_and_get_their_own_answers():
    passes, go = [], threading.Event()

    def run(stage, values):
        go.wait(30)
        passes.append((stage, len(values)))
        if stage == "broken":
            raise RuntimeError("out of memory")
        return [2 * values]

    batching = Batching(SimpleNamespace(name="mock", card=None, run=run))
    calls = [("a", np.full((rows, 2), rows)) for rows in (1, 2, 3)] + [
        ("a", np.ones((1, 5))),
        ("broken", np.ones((1, 2))),
    ]
    with ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(batching.run, "first", np.ones((1, 2)))]
        while not batching._turn.locked() or batching._waiting:
            time.sleep(0.001)
        futures += [pool.submit(batching.run, *call) for call in calls]
        while len(batching._waiting) < len(calls):
            time.sleep(0.001)
        go.set()
    assert sorted(passes) == [("a", 1), ("a", 6), ("broken", 1), ("first", 1)]
    for future, (_, values) in zip(futures[1:-1], calls, strict=False):
        np.testing.assert_array_equal(future.result()[0], 2 * values)
    with pytest.raises(RuntimeError, match="out of memory"):
        futures[-1].result()


def test_half_precision_and_padded_batches_find_the_same_and_only_repeated_shapes_are_captured(detector, monkeypatch):
    shapes = []
    monkeypatch.setattr(torch_runtime, "captured", lambda forward, inputs: shapes.append(inputs[0].shape) or forward)
    runtime = torch_runtime.GraphedRuntime(*load_source(None))
    assert_alike([detect_levels(runtime, frame, detector.conf) for frame in FRAMES[:3]], detector.batch(FRAMES[:3]))
    assert not shapes
    windows = np.random.default_rng(0).normal(size=(3, 2, 48, 48)).astype(np.float32), np.ones((3, 1), np.float32)
    assert {len(output) for _ in range(5) for output in runtime.run("refine", *windows)} == {3}
    assert shapes == [(4, 2, 48, 48)]


def test_large_sums_before_batch_norm_do_not_overflow_and_a_true_overflow_is_an_error(detector):
    network, card = load_source(None)
    conv, norm = network.proposer.stem[:2]
    with torch.no_grad():
        conv.weight *= 1e5
        norm.running_mean *= 1e5
        norm.running_var *= 1e10
    assert_alike(
        [detect_levels(torch_runtime.GraphedRuntime(network, card), FRAMES[0], detector.conf)], [detector(FRAMES[0])]
    )
    norm.running_var /= 1e14
    with pytest.raises(irdrone.IrdroneError, match="overflows"):
        detect_levels(torch_runtime.GraphedRuntime(network, card), FRAMES[0], detector.conf)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_cuda_is_refused_where_there_is_none(cli):
    status, _, error = cli("detect", "a.png", "--device", "cuda")
    assert (status, "no CUDA device" in error) == (2, True)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_gpu_finds_what_a_cpu_does(detector):
    gpu = irdrone.Detector(device="cuda")
    assert_alike([gpu(frame) for frame in FRAMES * 5], detector.batch(FRAMES * 5))
    assert_alike(gpu.batch(FRAMES * 20), detector.batch(FRAMES * 20))
