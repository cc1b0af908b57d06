"""One training step of `scout`: draw crops, score them, and mine the mistakes."""

import numpy as np
import torch
from torch import Tensor, nn

from irdrone.models.scout import Scout
from irdrone.training.crops import Crops
from irdrone.training.losses import proposer_losses, refiner_losses

MOSAICS, POSITIVES, NEGATIVES = 10, 18, 12


class ScoutLessons(nn.Module):
    """`forward` gives one step's named losses. It is a module so that DistributedDataParallel can wrap it."""

    def __init__(self, network: Scout, crops: Crops) -> None:
        super().__init__()
        self.network, self.crops = network, crops

    def forward(self, rng: np.random.Generator) -> dict[str, Tensor]:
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
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_fast_bf16(device)):
            maps = self.network.proposer(tensor(tiles.frames).float())
            verdict = self.network.refiner(pixels, steps, outlined=POSITIVES)
        maps = maps.float()

        heat = nn.functional.max_pool2d(maps[:, :1].detach(), 3, 1, 1).sigmoid().cpu().numpy()
        target, mosaic, row, column = tiles.probes.T
        self.crops.mining.note_heat(target, heat[mosaic, 0, row, column])
        return proposer_losses(maps, tensor(tiles.truth)) | refiner_losses(verdict, *answers)


def _has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
