"""Time irdrone, from a 640×512 array to boxes and masks, beside the YOLO26n network alone.

    python benchmarks/latency.py [IMAGES]

The first run installs Ultralytics (AGPL) into an environment of its own, which only exports the peer. Both are then
timed in this process, on the same OpenVINO and the same cores, taking turns. Run it on an idle machine.
"""

import argparse
import subprocess
import time
import venv
from collections.abc import Callable
from pathlib import Path

import numpy as np

import irdrone
from irdrone.datasets.synthetic import scene
from irdrone.inference.openvino_runtime import openvino
from irdrone.media.images import read_image
from irdrone.media.sources import find_sources

ROUNDS, FRAMES_PER_TURN = 12, 50
Contender = Callable[[np.ndarray], object]


def export_peer(folder: Path) -> None:
    if (folder / "version.txt").exists():
        return
    builder = venv.EnvBuilder(with_pip=True)
    builder.create(folder / "venv")
    python = builder.ensure_directories(folder / "venv").env_exe
    subprocess.run([python, "-m", "pip", "install", "-q", "ultralytics", "openvino", "nncf"], check=True)
    subprocess.run([python, Path(__file__).with_name("export_peer.py"), folder], check=True)


def peers(folder: Path) -> dict[str, Contender]:
    """The peer at each precision that this CPU has, fed one ready-made tensor."""
    core = openvino.Core()
    ready = np.random.default_rng(0).random((1, 3, 512, 640), np.float32)
    hints = ["f32", "bf16"] if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else ["f32"]
    contenders: dict[str, Contender] = {}
    for weights in ("float", "int8"):
        for hint in hints:
            config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": hint}
            request = core.compile_model(folder / f"yolo26n-{weights}.xml", "CPU", config).create_infer_request()
            contenders[f"YOLO26n network, {weights} weights, {hint}"] = lambda _, request=request: request.infer(
                [ready], share_inputs=True, share_outputs=True
            )
    return contenders


def time_in_turns(contenders: dict[str, Contender], frames: list[np.ndarray]) -> dict[str, list[float]]:
    milliseconds: dict[str, list[float]] = {name: [] for name in contenders}
    for name, run in contenders.items():
        for frame in frames if name.startswith("irdrone") else ():  # Its networks are compiled as they are needed.
            run(frame)
    for turn in range(ROUNDS):
        for name, run in contenders.items():
            time.sleep(0.1)  # The last contender's threads go to sleep.
            for _ in range(5):
                run(frames[0])
            for index in range(turn * FRAMES_PER_TURN, (turn + 1) * FRAMES_PER_TURN):
                start = time.perf_counter()
                run(frames[index % len(frames)])
                milliseconds[name].append(1000 * (time.perf_counter() - start))
    return milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", nargs="*", help="640×512 images, folders or globs; by default synthetic scenes")
    parser.add_argument("--model", help="by default the bundled one")
    parser.add_argument("--peer", type=Path, default=Path(".venv-peer"), help="the folder for the peer")
    arguments = parser.parse_args()

    paths = find_sources(arguments.images)
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[: ROUNDS * FRAMES_PER_TURN]]
    frames = [read_image(path) for path in paths] or [scene(seed, drones=1)[0] for seed in range(FRAMES_PER_TURN)]
    if any(frame.shape[:2] != (512, 640) for frame in frames):
        parser.error("every image must be 640×512, the peer's size")
    export_peer(arguments.peer)

    contenders = peers(arguments.peer)
    for runtime in ("openvino", "onnxruntime"):
        detector = irdrone.Detector(arguments.model, runtime=runtime)
        contenders[f"irdrone, array to boxes and masks, {runtime}"] = lambda frame, run=detector: run(frame).masks
    milliseconds = time_in_turns(contenders, frames)

    best_peer = min(np.median(times) for name, times in milliseconds.items() if name.startswith("YOLO"))
    print(f"{openvino.Core().get_property('CPU', 'FULL_DEVICE_NAME')}; OpenVINO {openvino.__version__}")
    peer_version = (arguments.peer / "version.txt").read_text(encoding="utf-8")
    print(f"Ultralytics {peer_version}; {len(frames)} {'given' if paths else 'synthetic'} frames")
    print(f"{'':<50}{'median ms':>10}{'99th ms':>10}{'times the best peer':>21}")
    for name, times in milliseconds.items():
        print(
            f"{name:<50}{np.median(times):>10.2f}{np.percentile(times, 99):>10.2f}{best_peer / np.median(times):>21.2f}"
        )


if __name__ == "__main__":
    main()
