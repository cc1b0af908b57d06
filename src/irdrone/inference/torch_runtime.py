"""Running a network in torch: safetensors files on a CPU or a GPU, and validation during training."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from irdrone.core.card import ModelCard
from irdrone.core.errors import IrdroneError, UsageError
from irdrone.inference.stages import MOST_CALLS, Recurrence, Runtime
from irdrone.models.blocks import folded
from irdrone.models.weights import load_model

_CALLS_BEFORE_CAPTURE, _MOST_GRAPHS, _MOST_COUNTED, _WARM_UPS = 3, 24, 256, 3
_MOST_VALUES = MOST_CALLS * 3 * 640 * 640  # In a batch's first input, so that large frames do not exhaust memory.
_CAPTURING = threading.Lock()  # torch allows one capture at a time in a process.
_Pass = Callable[..., Sequence[Tensor]]


def open_weights(path: Path, threads: int | None, device: str) -> Runtime:
    """torch has one thread count for the whole process."""
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("torch finds no CUDA device")
    if threads:
        torch.set_num_threads(threads)
    network, card = load_model(path)
    if device == "cpu":
        return TorchRuntime(network, card)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Batching(GraphedRuntime(network, card))


class TorchRuntime:
    """Runs `network`, which must be in evaluation mode, on the device that holds it."""

    name = "torch"

    def __init__(self, network: nn.Module, card: ModelCard) -> None:
        self.card = card
        self._network = network
        self._device = next(network.parameters(), torch.empty(0)).device  # Frozen TorchScript has no parameters.

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        with torch.inference_mode():
            outputs = self._compute(stage, [torch.from_numpy(array).to(self._device) for array in inputs])
            return [output.contiguous().cpu().numpy() for output in outputs]

    def _compute(self, stage: str, inputs: list[Tensor]) -> Sequence[Tensor]:
        return getattr(self._network, stage)(*inputs)


class GraphedRuntime(TorchRuntime):
    """Half precision, with a CUDA graph for each input shape that keeps coming. For one thread at a time."""

    def __init__(self, network: nn.Module, card: ModelCard) -> None:
        super().__init__(folded(network), card)  # Before its BatchNorm, a layer's output can pass float16's range.
        self._graphs: dict[tuple[str, torch.Size], _Pass] = {}
        self._calls = Recurrence(_CALLS_BEFORE_CAPTURE, _MOST_COUNTED)

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        outputs = super().run(stage, *inputs)
        if not all(np.isfinite(output).all() for output in outputs[:2]):  # Or its targets would silently vanish.
            raise IrdroneError("this model overflows in half precision; run it on the CPU")
        return outputs

    def _compute(self, stage: str, inputs: list[Tensor]) -> Sequence[Tensor]:
        # Batches are filled to a power of two, so that a few graphs serve any number of frames or windows.
        count = len(inputs[0])
        spare = (1 << (count - 1).bit_length()) - count
        inputs = [torch.cat([tensor, tensor[:spare]]) for tensor in inputs] if spare else inputs
        key = stage, inputs[0].shape
        forward: _Pass = partial(self._in_half, stage)
        if key not in self._graphs and len(self._graphs) < _MOST_GRAPHS and self._calls.keeps_coming(key):
            with _CAPTURING:
                self._graphs[key] = captured(forward, inputs)
        return [output[:count] for output in self._graphs.get(key, forward)(*inputs)]

    def _in_half(self, stage: str, *inputs: Tensor) -> Sequence[Tensor]:
        """The networks decode their boxes in float32. Autocast's cache cannot be used in a graph."""
        with torch.autocast(self._device.type, torch.float16, cache_enabled=False):
            return [output.float() for output in super()._compute(stage, list(inputs))]


def captured(forward: _Pass, examples: list[Tensor]) -> _Pass:
    """`forward` as a CUDA graph, for inputs like `examples`. Each call overwrites the outputs of the last."""
    slots = [tensor.clone() for tensor in examples]
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(_WARM_UPS):
            forward(*slots)
    torch.cuda.current_stream().wait_stream(side)
    # Another detector may be using the GPU from another thread.
    with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
        outputs = forward(*slots)

    def replay(*inputs: Tensor) -> Sequence[Tensor]:
        for slot, tensor in zip(slots, inputs, strict=True):
            slot.copy_(tensor)
        graph.replay()
        return outputs

    return replay


class _Call(NamedTuple):
    stage: str
    inputs: tuple[np.ndarray, ...]
    outputs: Future[Sequence[np.ndarray]]


class Batching:
    """Runs `runtime` on one batch at a time. Calls that arrive meanwhile form the next; none waits for company."""

    def __init__(self, runtime: Runtime) -> None:
        self.name, self.card, self._runtime = runtime.name, runtime.card, runtime
        self._waiting: list[_Call] = []
        self._turn = threading.Lock()

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        mine = _Call(stage, inputs, Future())
        self._waiting.append(mine)
        with self._turn:
            while not mine.outputs.done():
                self._answer(self._next_batch())
        return mine.outputs.result()

    def _next_batch(self) -> list[_Call]:
        """The oldest call and those like it. Other threads only append, so the indices hold."""
        first, waiting = self._waiting[0], self._waiting.copy()
        kind = first.stage, first.inputs[0].shape[1:]
        alike = [at for at, call in enumerate(waiting) if (call.stage, call.inputs[0].shape[1:]) == kind]
        chosen = alike[: min(max(_MOST_VALUES // first.inputs[0].size, 1), MOST_CALLS)]
        for at in reversed(chosen):
            del self._waiting[at]
        return [waiting[at] for at in chosen]

    def _answer(self, calls: list[_Call]) -> None:
        try:
            joined = (np.concatenate(parts) for parts in zip(*(call.inputs for call in calls), strict=True))
            outputs, start = self._runtime.run(calls[0].stage, *joined), 0
        except BaseException as error:  # Every caller in the batch must hear of it.
            for call in calls:
                call.outputs.set_exception(error)
            return
        for call in calls:
            end = start + len(call.inputs[0])
            call.outputs.set_result([output[start:end] for output in outputs])
            start = end
