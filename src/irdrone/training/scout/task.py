"""One training step of `scout`: draw crops, score them, and mine the mistakes."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from irdrone.models.scout import Scout
from irdrone.training.scout.crops import Crops
from irdrone.training.scout.losses import proposer_losses, refiner_losses
from irdrone.training.task import Progress, Task, mixed_precision, prefixed

STILL_MOSAICS, VIDEO_MOSAICS = 8, 5
REAL, ADDED, NEGATIVES = 22, 7, 15


class ScoutTask(Task):
    """With a `teacher`, the refiner stays as it is, and the proposers also learn to give the teacher's heat."""

    network: Scout

    def __init__(self, network: Scout, crops: Crops, teacher: Scout | None = None) -> None:
        mining = {name: torch.from_numpy(array) for name, array in crops.mining.state.items()}
        super().__init__(network, prefixed(mining=mining))
        self.crops, self._device = crops, next(network.parameters()).device
        self._teachers: dict[
            bool, Callable[[Tensor], tuple[Tensor, ...]]
        ] = {}  # Not submodules, so never set to train.
        if teacher:
            network.refiner.requires_grad_(False)
            teacher.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            teacher.requires_grad_(False).eval()
            self._teachers = {False: teacher.propose} | ({True: teacher.propose_video} if teacher.channels > 1 else {})

    def forward(self, rng: np.random.Generator, progress: Progress) -> dict[str, Tensor]:
        frame, view, scanned = self.crops.scan(rng)
        with torch.no_grad():
            self.network.eval()
            maps = self._propose(scanned, view.look.remembered)
            self.crops.note_scan(frame, view, maps[0].contiguous().cpu().numpy())
        self.network.train()

        losses = self._proposer_losses(rng, STILL_MOSAICS, False)
        losses |= {f"video {name}": loss for name, loss in self._proposer_losses(rng, VIDEO_MOSAICS, True).items()}
        if not self._teachers:
            pixels, steps, *truth = map(self._tensor, self.crops.windows(rng, REAL, ADDED, NEGATIVES))
            with mixed_precision(self._device):
                output = self.network.refiner(pixels, steps, outlined=len(truth[0]))
            losses |= refiner_losses(output, *truth)
        return losses

    def _proposer_losses(self, rng: np.random.Generator, mosaics: int, video: bool) -> dict[str, Tensor]:
        tiles, teacher = self.crops.tiles(rng, mosaics, video), self._teachers.get(video)
        with mixed_precision(self._device):
            maps = self._propose(tiles.frames, video).float()
            taught = teacher(self._tensor(tiles.frames))[0].float() if teacher else None
        heat = nn.functional.max_pool2d(maps[:, :1].detach(), 3, 1, 1).sigmoid().cpu().numpy()
        target, mosaic, row, column = tiles.probes.T
        self.crops.mining.note_heat(target, heat[mosaic, 0, row, column], video)
        return proposer_losses(maps, self._tensor(tiles.truth), taught)

    def _propose(self, frames: np.ndarray, video: bool) -> Tensor:
        return (self.network.propose_video if video else self.network.propose)(self._tensor(frames))[0]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
