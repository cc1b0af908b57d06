"""One training step of `scout`: draw crops, score them, and mine the mistakes."""

import numpy as np
import torch
from torch import Tensor, nn

from irdrone.models.scout import Scout
from irdrone.training.crops import Crops
from irdrone.training.lessons import Lessons, Moment, mixed_precision, prefixed
from irdrone.training.losses import proposer_losses, refiner_losses

MOSAICS, POSITIVES, NEGATIVES = 10, 18, 12


class ScoutLessons(Lessons):
    network: Scout

    def __init__(self, network: Scout, crops: Crops) -> None:
        mining = {name: torch.from_numpy(array) for name, array in crops.mining.state.items()}
        super().__init__(network, prefixed(mining=mining))
        self.crops = crops

    def forward(self, rng: np.random.Generator, moment: Moment) -> dict[str, Tensor]:
        device = next(self.network.parameters()).device

        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(device)

        frame, view, scanned = self.crops.scan(rng)
        with torch.no_grad():
            self.network.proposer.eval()
            self.crops.note_scan(frame, view, self.network.propose(tensor(scanned))[0][0].contiguous().cpu().numpy())
        self.network.train()

        tiles = self.crops.tiles(rng, MOSAICS)
        pixels, steps, *answers = (tensor(array) for array in self.crops.windows(rng, POSITIVES, NEGATIVES))
        with mixed_precision(device):
            maps = self.network.proposer(tensor(tiles.frames).float())
            verdict = self.network.refiner(pixels, steps, outlined=POSITIVES)
        maps = maps.float()

        heat = nn.functional.max_pool2d(maps[:, :1].detach(), 3, 1, 1).sigmoid().cpu().numpy()
        target, mosaic, row, column = tiles.probes.T
        self.crops.mining.note_heat(target, heat[mosaic, 0, row, column])
        return proposer_losses(maps, tensor(tiles.truth)) | refiner_losses(verdict, *answers)
