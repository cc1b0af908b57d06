"""What training has to know of each family of models."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from irdrone.core.card import ModelCard
from irdrone.datasets.records import Label
from irdrone.evaluation.evaluate import score_frames
from irdrone.evaluation.scores import Scores
from irdrone.inference.families import family_of
from irdrone.inference.torch_runtime import TorchRuntime
from irdrone.models.architectures import ARCHITECTURES, Network
from irdrone.models.scout import Scout
from irdrone.models.yolo import Yolo
from irdrone.training.data import TrainingData
from irdrone.training.distributed import DistributedContext
from irdrone.training.optimisers import Muon, Optimiser, Sgd
from irdrone.training.recipe import Recipe
from irdrone.training.scout.crops import Crops
from irdrone.training.scout.task import ScoutTask
from irdrone.training.task import Task, mixed_precision
from irdrone.training.yolo.crops import YoloCrops
from irdrone.training.yolo.mosaics import Mosaics
from irdrone.training.yolo.task import CropTask, PaperTask

_Labels = Sequence[tuple[Label, ...]]
_Built = tuple[Task, Optimiser, Recipe]


class Trainer(NamedTuple):
    """How a family is trained.

    Attributes:
        build_task: the task and the optimiser for a network on its device, and the recipe with epochs counted in steps.
        new_class: the weights of a class that the starting model lacks, from those of all that it has.
        completes_labels: whether a starting model fits loose boxes and outlines unmasked ones.
        teachable: whether it can teach and be taught.
        dear: whether it validates in the precision that it trains in, to save time.
    """

    build_task: Callable[..., _Built]
    new_class: Callable[[Tensor], Tensor | float]
    completes_labels: bool = False
    teachable: bool = False
    dear: bool = False


def trainer_of(card: ModelCard) -> Trainer:
    return _TRAINERS[family_of(card).NAME]


def validate(network: Network, card: ModelCard, data: TrainingData) -> Scores:
    network.eval()
    with mixed_precision(next(network.parameters()).device) if trainer_of(card).dear else nullcontext():
        return score_frames(TorchRuntime(network, card), data.validation_frames(), card.threshold)


def _scout_task(
    network: Scout,
    card: ModelCard,
    data: TrainingData,
    labels: _Labels,
    recipe: Recipe,
    context: DistributedContext,
    teacher: Scout | None,
) -> _Built:
    return ScoutTask(network, Crops(data, labels), teacher), Muon(network, recipe), recipe


def _yolo_task(
    network: Yolo,
    card: ModelCard,
    data: TrainingData,
    labels: _Labels,
    recipe: Recipe,
    context: DistributedContext,
    teacher: None,
) -> _Built:
    class_loss = ARCHITECTURES[card.architecture].class_loss
    if recipe.paper is None:
        return CropTask(network, class_loss, YoloCrops(data, labels)), Muon(network, recipe, block=64), recipe
    mosaics = Mosaics(data.store, labels, recipe.paper, recipe.seed, context)
    optimiser = Sgd(network, recipe, context.size)
    if recipe.minutes is None and recipe.steps is None:
        recipe = replace(recipe, steps=recipe.paper.epochs * mosaics.steps_per_epoch)
    return PaperTask(network, class_loss, mosaics), optimiser, recipe


_TRAINERS = {
    # scout's classes compete, so zero is neutral. The others' also say whether there is a target at all.
    "scout": Trainer(_scout_task, lambda known: 0, completes_labels=True, teachable=True),
    "yolo": Trainer(_yolo_task, lambda known: known.mean(0), dear=True),
}
