"""Running a network in torch, for safetensors files and for validation during training."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from irdrone.core.card import ModelCard
from irdrone.models.architectures import Network
from irdrone.models.weights import load_model


class TorchRuntime:
    """Runs `network`, which must be in evaluation mode, on the device that holds it."""

    name = "torch"

    def __init__(self, network: Network, card: ModelCard) -> None:
        self.card = card
        self._network = network
        self._device = next(network.parameters()).device

    @classmethod
    def load(cls, path: Path, threads: int | None) -> "TorchRuntime":
        """Run a safetensors file on the CPU. torch has one thread count for the whole process."""
        if threads:
            torch.set_num_threads(threads)
        return cls(*load_model(path))

    def run(self, stage: str, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        with torch.inference_mode():
            outputs = getattr(self._network, stage)(*(torch.from_numpy(array).to(self._device) for array in inputs))
        return [output.contiguous().cpu().numpy() for output in outputs]
