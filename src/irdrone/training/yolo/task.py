"""One training step of the papers' networks, under either recipe."""

import math

import numpy as np
import torch
from torch import Tensor

from irdrone.models.architectures import ClassLoss
from irdrone.models.yolo import Predictions, Yolo
from irdrone.training.task import Progress, Task, mixed_precision, prefixed
from irdrone.training.yolo.assignment import within
from irdrone.training.yolo.atfl import Smoothed, released_weights
from irdrone.training.yolo.crops import SCAN, WHOLE, Batch, YoloCrops
from irdrone.training.yolo.losses import Weighing, yolo_losses
from irdrone.training.yolo.mosaics import Mosaics
from irdrone.training.yolo.truth import Truth

MOSAICS = 3
# Shares of the budget. Small tiles teach the most per pixel; larger ones and whole frames then add the context.
LARGE_TILES_FROM, WHOLE_FRAMES_FROM = 0.75, 0.88
_WHOLE_FRAME_WEIGHT = 0.25
_STEPS_PER_SCAN = 2
_TARGETS_PER_MOSAIC = 6  # Roughly.
_CLASS_BOOST = 4.0  # In a short run, finding targets lags behind outlining them.


class YoloTask(Task):
    """What both recipes share: the class loss, and dropout that repeats when a run is resumed."""

    network: Yolo

    def __init__(self, network: Yolo, class_loss: ClassLoss, steps_per_epoch: int) -> None:
        self._device = next(network.parameters()).device
        self._steps_per_epoch = steps_per_epoch
        self._smoothed = Smoothed(self._device) if class_loss == "atfl-smoothed" else None
        self._weighing: Weighing | None = released_weights if class_loss == "atfl" else self._smoothed
        super().__init__(network, prefixed(atfl=self._smoothed.state) if self._smoothed else {})

    def forward(self, rng: np.random.Generator, progress: Progress) -> dict[str, Tensor]:
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            torch.manual_seed(int(rng.integers(2**63)))
            losses = self._losses(rng, progress)
        if self._smoothed and (progress.step + 1) % self._steps_per_epoch == 0:
            self._smoothed.end_epoch()
        return losses

    def _losses(self, rng: np.random.Generator, progress: Progress) -> dict[str, Tensor]:
        raise NotImplementedError

    def _learn(self, images: Tensor, truth: Truth) -> tuple[Predictions, dict[str, Tensor]]:
        with mixed_precision(self._device):
            raw = self.network(images.contiguous(memory_format=torch.channels_last))
        return raw, yolo_losses(raw, truth, self._weighing)


class PaperTask(YoloTask):
    """Batches of whole frames, augmented as the papers did."""

    def __init__(self, network: Yolo, class_loss: ClassLoss, mosaics: Mosaics) -> None:
        super().__init__(network, class_loss, mosaics.steps_per_epoch)
        self._mosaics = mosaics
        self.validation_gap = mosaics.steps_per_epoch // 2

    def _losses(self, rng: np.random.Generator, progress: Progress) -> dict[str, Tensor]:
        self.network.train()
        images, targets = self._mosaics.draw(rng, progress, self._device)
        return self._learn(images, Truth.of(targets, self._device))[1]


class CropTask(YoloTask):
    """Mosaics of crops around targets and mistakes. An epoch is about as many steps as draw each target once."""

    validation_gap = 400  # On a CPU, a validation costs as much as a hundred steps.

    def __init__(self, network: Yolo, class_loss: ClassLoss, crops: YoloCrops) -> None:
        super().__init__(network, class_loss, math.ceil(len(crops) / (_TARGETS_PER_MOSAIC * MOSAICS)))
        self._crops = crops
        self.state |= prefixed(mining={name: torch.from_numpy(array) for name, array in crops.mining.state.items()})

    def _losses(self, rng: np.random.Generator, progress: Progress) -> dict[str, Tensor]:
        finishing = progress.share >= WHOLE_FRAMES_FROM
        if not finishing and progress.step % _STEPS_PER_SCAN == 0:
            self._scan(rng)
        self.network.train()
        batch = self._crops.mosaics(rng, MOSAICS, 64 if progress.share < LARGE_TILES_FROM else 128)
        raw, losses = self._learn(self._images(batch), Truth.of(batch.targets, self._device))
        self._note_misses(raw, batch)
        if finishing:
            whole = self._whole_frame(rng)
            losses = {name: torch.lerp(value, whole[name], _WHOLE_FRAME_WEIGHT) for name, value in losses.items()}
        return losses | {"class": _CLASS_BOOST * losses["class"]}

    def _whole_frame(self, rng: np.random.Generator) -> dict[str, Tensor]:
        """Blocks that pool over the map meet it at its true size. One frame's statistics would mislead BatchNorm."""
        self.network.eval()
        scene, batch = self._crops.scene(rng, WHOLE, on_target=rng.random() < 0.8)
        raw, losses = self._learn(self._images(batch), Truth.of(batch.targets, self._device))
        self._crops.note_scene(scene, batch.targets, raw.anchors[:, :2].cpu().numpy(), _heat(raw)[0].cpu().numpy())
        return losses

    @torch.no_grad()
    def _scan(self, rng: np.random.Generator) -> None:
        self.network.eval()
        scene, batch = self._crops.scene(rng, SCAN, on_target=False)
        with mixed_precision(self._device):
            anchors, heat = self.network.heat(self._images(batch))
        self._crops.note_scene(scene, batch.targets, anchors[:, :2].cpu().numpy(), heat[0].cpu().numpy())

    def _note_misses(self, raw: Predictions, batch: Batch) -> None:
        if batch.probes:
            targets, images, xyxy = (np.array(column) for column in zip(*batch.probes, strict=True))
            near = within(raw.anchors, torch.from_numpy(xyxy).float().to(self._device))
            self._crops.mining.note_heat(targets, (_heat(raw)[images.tolist()] * near).amax(1).cpu().numpy())

    def _images(self, batch: Batch) -> Tensor:
        grey = torch.from_numpy(batch.pixels).to(self._device)
        return grey[:, None].expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)


def _heat(raw: Predictions) -> Tensor:
    return raw.classes.detach().float().amax(2).sigmoid()
