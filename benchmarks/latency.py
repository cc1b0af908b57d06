"""The parts of `compare.py` that run in one process, where all contenders take turns on the same cores."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from peers import Peers, as_tensor

import irdrone
from irdrone.core.yolo_geometry import as_batch
from irdrone.datasets.records import Dataset
from irdrone.evaluation.tables import Table, figures
from irdrone.inference.families import stages_of
from irdrone.inference.onnx_runtime import onnxruntime
from irdrone.inference.openvino_runtime import openvino

PEERS = ("YOLO26n", "YOLO26n-P2", "YOLO11n-seg", "YOLOv8s")
TARGET_PEERS = ("YOLO26n", "YOLO11n-seg")
LIKE_PEERS = {"yolo11-au-ir": "YOLO11n-seg", "s-drone-yolo": "YOLOv8s"}  # The nearest in GFLOPs.
FORMS = ("ONNX Runtime float32", "OpenVINO float32", "OpenVINO bf16", "OpenVINO INT8")
WEIGHTS = Path(__file__).parents[1] / "weights"
_REST_S, _WARMING_S = 0.05, 0.02
_NETWORK_TURN_S, _DETECTOR_TURN_S = 0.1, 1.0
Key = tuple[str, ...]
Times = dict[Key, list[float]]


class Network(NamedTuple):
    """A network's files, and the ready-made tensor that it is fed."""

    onnx: Path
    float32: Path
    int8: Path
    tensor: np.ndarray
    gflops: float


class Contender(NamedTuple):
    """A turn is a share of the inputs, cut short after `turn_s`."""

    run: Callable[[np.ndarray], object]
    inputs: list[np.ndarray]
    turn_s: float


def peer_network(peers: Peers, name: str, frame: np.ndarray) -> Network:
    files = peers.exported(name) / "model.onnx", peers.graph(name, "float"), peers.graph(name, "int8")
    return Network(*files, as_tensor([frame]), peers.facts(name)["gflops"])


def paper_network(name: str, dataset: Dataset, folder: Path, frame: np.ndarray) -> Network:
    """The trained weights as `irdrone export` writes them. The files are kept until the weights or the code change."""
    from irdrone.exporting.export import load_source, training_patches
    from irdrone.exporting.formats import write
    from irdrone.models.catalogue import count_gflops

    weights, package = WEIGHTS / f"{name}.safetensors", Path(irdrone.__file__).parent
    makings = [weights, *sorted(package.glob("models/*.py")), *sorted(package.glob("exporting/*.py"))]
    stamp = hashlib.sha256(b"".join(path.read_bytes() for path in makings)).hexdigest()[:12]
    network, card = load_source(weights)
    float32, int8 = (folder / "irdrone" / f"{name}-{stamp}-{precision}.onnx" for precision in ("fp32", "int8"))
    if not int8.exists():
        int8.parent.mkdir(parents=True, exist_ok=True)
        write(float32, network, card, "fp32")
        write(int8, network, card, "int8", training_patches(dataset, card))
    tensor = as_batch(card.input_rule(frame))
    return Network(float32, float32, int8, tensor, count_gflops(network, [("predict", [tensor.shape])]))


def compiled(path: Path, shape: tuple[int, ...], hint: str = "f32") -> Callable[[np.ndarray], object]:
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape(list(shape))
    config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": hint}
    request = core.compile_model(model, "CPU", config).create_infer_request()
    return lambda tensor: request.infer([tensor], share_inputs=True, share_outputs=True)


def network_contenders(name: str, network: Network) -> Iterator[tuple[Key, Contender]]:
    """Each form that this CPU has. INT8 is tried with the rest of the network in float32 and in bf16."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(network.onnx, options, ["CPUExecutionProvider"])
    shape, input_name = network.tensor.shape, session.get_inputs()[0].name
    runs = {
        (FORMS[0],): lambda tensor: session.run(None, {input_name: tensor}),
        (FORMS[1],): compiled(network.float32, shape),
        (FORMS[3], "f32"): compiled(network.int8, shape),
    }
    if "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        runs[FORMS[2],] = compiled(network.float32, shape, "bf16")
        runs[FORMS[3], "bf16"] = compiled(network.int8, shape, "bf16")
    for form, run in runs.items():
        run(network.tensor)
        yield (name, *form), Contender(run, [network.tensor], _NETWORK_TURN_S)


def detector_contenders(model: str, frames: list[np.ndarray]) -> Iterator[tuple[Key, Contender]]:
    for runtime in ("openvino", "onnxruntime"):
        detector = irdrone.Detector(model, runtime=runtime)
        # OpenVINO compiles again for a size that keeps coming, and scout's refiner for each number of candidates.
        for frame in frames if "refine" in stages_of(detector.card) and runtime == "openvino" else frames[:10]:
            detector(frame)
        yield (model, runtime), Contender(lambda frame, run=detector: run(frame).masks, frames, _DETECTOR_TURN_S)


def time_in_turns(contenders: dict[Key, Contender], rounds: int) -> Times:
    milliseconds: Times = {key: [] for key in contenders}
    inputs = {key: cycle(contender.inputs) for key, contender in contenders.items()}
    for _ in range(rounds):
        for key, (run, given, turn_s) in contenders.items():
            time.sleep(_REST_S)  # The last contender's threads go to sleep.
            warm = time.perf_counter() + _WARMING_S
            while time.perf_counter() < warm:
                run(given[0])
            end = time.perf_counter() + turn_s
            for count in range(-(-len(given) // rounds) if len(given) > 1 else 1000):
                if time.perf_counter() > end and count > 1:
                    break
                item, start = next(inputs[key]), time.perf_counter()
                run(item)
                milliseconds[key].append(1000 * (time.perf_counter() - start))
    return milliseconds


def median_ms(times: Times, *start: str) -> float | None:
    """The best median among the contenders whose key starts so."""
    return min((float(np.median(it)) for key, it in times.items() if key[: len(start)] == start), default=None)


def arrays_table(times: Times, models: list[str]) -> Table:
    rows = []
    for model in models:
        for runtime, title in (("openvino", "OpenVINO"), ("onnxruntime", "ONNX Runtime")):
            median, p99 = np.percentile(times[model, runtime], (50, 99))
            ratios = (median_ms(times, peer) / median for peer in TARGET_PEERS)
            count = f"{len(times[model, runtime]):,}"
            rows.append([f"`{Path(model).name}`", title, count, *figures(median, p99, *ratios, digits=2)])
    header = ["Array to boxes and masks", "Runtime", "Frames", "Median ms", "99th percentile"]
    return Table([*header, *(f"Times {peer}'s speed" for peer in TARGET_PEERS)], rows)


def networks_table(times: Times, networks: dict[str, Network]) -> Table:
    rows = [
        [name, *figures(network.gflops, digits=1), *figures(*(median_ms(times, name, it) for it in FORMS), digits=2)]
        for name, network in networks.items()
    ]
    return Table(["The network alone, median ms", "GFLOPs", *FORMS], rows).trimmed()


def papers_table(times: Times, networks: dict[str, Network]) -> Table:
    rows = []
    for name, peer in LIKE_PEERS.items():
        pairs = ((median_ms(times, name, form), median_ms(times, peer, form)) for form in FORMS)
        scale = networks[peer].gflops / networks[name].gflops
        rows.append([f"{name} over {peer}", *figures(*(it and scale * it / theirs for it, theirs in pairs), digits=2)])
    return Table(["Time per GFLOP; under 1 is faster", *FORMS], rows).trimmed()
