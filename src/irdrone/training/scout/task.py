"""One training step of `scout`: draw crops, score them, and mine the mistakes."""

import numpy as np
import torch
from torch import Tensor, nn

from irdrone.models.scout import Scout
from irdrone.training.scout.crops import Crops
from irdrone.training.scout.losses import proposer_losses, refiner_losses
from irdrone.training.task import Progress, Task, mixed_precision, prefixed

MOSAICS, REAL, ADDED, NEGATIVES = 10, 16, 7, 15


class ScoutTask(Task):
    """With a `teacher`, the refiner stays as it is, and the proposer also learns to give the teacher's heat."""

    network: Scout

    def __init__(self, network: Scout, crops: Crops, teacher: Scout | None = None) -> None:
        mining = {name: torch.from_numpy(array) for name, array in crops.mining.state.items()}
        super().__init__(network, prefixed(mining=mining))
        self.crops, self._teacher = crops, None
        if teacher:
            network.refiner.requires_grad_(False)
            device = next(network.parameters()).device
            teacher.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._teacher = (
                teacher.requires_grad_(False).eval().propose_video
            )  # Not a submodule, so never set to train.

    def forward(self, rng: np.random.Generator, progress: Progress) -> dict[str, Tensor]:
        device = next(self.network.parameters()).device

        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(device)

        frame, view, scanned = self.crops.scan(rng)
        with torch.no_grad():
            self.network.proposer.eval()
            self.crops.note_scan(
                frame, view, self.network.propose_video(tensor(scanned))[0][0].contiguous().cpu().numpy()
            )
        self.network.train()

        tiles = self.crops.tiles(rng, MOSAICS)
        frames, truth = tensor(tiles.frames), tensor(tiles.truth)
        with mixed_precision(device):
            maps = self.network.propose_video(frames)[0].float()
            taught = self._teacher(frames)[0].float() if self._teacher else None
        losses = proposer_losses(maps, truth, taught)
        if taught is None:
            pixels, steps, *answers = (tensor(array) for array in self.crops.windows(rng, REAL, ADDED, NEGATIVES))
            with mixed_precision(device):
                output = self.network.refiner(pixels, steps, outlined=len(answers[0]))
            losses |= refiner_losses(output, *answers)

        heat = nn.functional.max_pool2d(maps[:, :1].detach(), 3, 1, 1).sigmoid().cpu().numpy()
        target, mosaic, row, column = tiles.probes.T
        self.crops.mining.note_heat(target, heat[mosaic, 0, row, column])
        return losses
