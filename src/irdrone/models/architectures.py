"""Every model that has a name."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from irdrone.core.card import ModelCard
from irdrone.models.s_drone_yolo import SDroneYolo
from irdrone.models.scout import Scout
from irdrone.models.yolo import Yolo
from irdrone.models.yolo11_au_ir import Yolo11AuIr

Network = Scout | Yolo
ClassLoss = Literal["bce", "atfl", "atfl-smoothed"]


class Architecture(NamedTuple):
    """A named model.

    Attributes:
        build: the network with random weights, given the number of classes, whether it is to learn masks and, for
            a model from an earlier release, its card's `channels`.
        family: the name of the full model that this is a variant of.
        masks: whether it can learn masks.
        class_loss: for the papers' models; ATFL is a row of an ablation, and so a part of the name.
    """

    build: Callable[..., Network]
    family: str
    masks: bool
    summary: str
    class_loss: ClassLoss = "bce"


def _s_drone(
    summary: str, p2: bool = True, attention: bool = True, car: bool = True, quality: bool = True
) -> Architecture:
    def build(classes: int, masks: bool, channels: int = 1) -> Network:
        return SDroneYolo(classes, p2=p2, attention=attention, car=car, quality=quality)

    return Architecture(build, "s-drone-yolo", False, summary)


def _yolo11(
    summary: str, loss: ClassLoss = "bce", eadown: bool = True, hsan: bool = True, pcfn: bool = True
) -> Architecture:
    def build(classes: int, masks: bool, channels: int = 1) -> Network:
        return Yolo11AuIr(classes, masks=masks, eadown=eadown, hsan=hsan, pcfn=pcfn)

    return Architecture(build, "yolo11-au-ir", True, summary, loss)


def _scout(summary: str, light: bool = False) -> Architecture:
    def build(classes: int, masks: bool, channels: int = 2) -> Network:
        return Scout(classes, light, channels)

    return Architecture(build, "scout", True, summary)


def network_for(card: ModelCard) -> Network:
    """The network that a card describes, with random weights."""
    return ARCHITECTURES[card.architecture].build(len(card.classes), card.masks, card.channels)


ARCHITECTURES = {
    "scout": _scout("the default: boxes and fine masks"),
    "scout-fast": _scout("a lighter proposer", light=True),
    "s-drone-baseline": _s_drone("row 1: YOLOv5s, P3 to P5", p2=False, attention=False, car=False, quality=False),
    "s-drone-p2": _s_drone("row 2: + P2", attention=False, car=False, quality=False),
    "s-drone-c2fattn": _s_drone("row 3: + C2fAttn (Architecture I)", car=False, quality=False),
    "s-drone-car": _s_drone("row 4: + CAR-C2f", quality=False),
    "s-drone-yolo": _s_drone("row 5: + P2-QADH (Architecture II)"),
    "yolo11n-seg": _yolo11("the baseline", eadown=False, hsan=False, pcfn=False),
    "yolo11n-seg-eadown": _yolo11("+ EADown", hsan=False, pcfn=False),
    "yolo11n-seg-hsan": _yolo11("+ HSAN", eadown=False, pcfn=False),
    "yolo11n-seg-eadown-hsan": _yolo11("+ both", pcfn=False),
    "yolo11-au-ir-bce": _yolo11("+ both + PCFN"),
    "yolo11-au-ir": _yolo11("+ both + PCFN + ATFL, as released", "atfl"),
    "yolo11-au-ir-smoothed": _yolo11("the same with the paper's smoothed ATFL", "atfl-smoothed"),
}
