"""S-Drone-YOLO (Appl. Sci. 2026, 16(12), 5854) and the rows of its ablation."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from irdrone.models.blocks import C3, SPPF, Conv, Residual, doubled, joined, stem
from irdrone.models.s_drone_blocks import CarC2f, QualityHead, c2f_attn
from irdrone.models.yolo import Head, Yolo


class Widths(NamedTuple):
    """The channels of each part. The paper does not give them, and the defaults are those that fit its counts.

    Attributes:
        stem: the backbone's, which double at each stride.
        lateral: the 1×1 convolutions that start the top-down steps, at strides 32, 16 and 8.
        top_down: the blocks at strides 16 and 8.
        outputs: P2 to P5.
    """

    stem: int = 32
    lateral: tuple[int, int, int] = (128, 128, 64)
    top_down: tuple[int, int] = (128, 128)
    outputs: tuple[int, int, int, int] = (128, 128, 128, 256)


FITTED = Widths()


def _c3(inputs: int, outputs: int, repeats: int = 1, unit: Callable[..., nn.Module] = nn.Sequential) -> C3:
    half = outputs // 2
    return C3(inputs, outputs, [unit(Conv(half, half), Conv(half, half, 3)) for _ in range(repeats)])


class SDroneYolo(Yolo):
    """YOLOv5s's backbone under a neck from stride 4 to 32. Each switch is one row of the paper's Tables 4 and 5."""

    def __init__(
        self,
        classes: int,
        *,
        p2: bool = True,
        attention: bool = True,
        car: bool = True,
        quality: bool = True,
        widths: Widths = FITTED,
    ) -> None:
        super().__init__()
        if (car or quality) and not p2:
            raise ValueError("CAR-C2f and P2-QADH need the P2 path")
        c1, c2, c3, c4, c5 = (widths.stem << level for level in range(5))
        self.stem = stem(c1, 6)
        self.down2, self.stage2 = Conv(c1, c2, 3, 2), _c3(c2, c2, 1, Residual)
        self.down3, self.stage3 = Conv(c2, c3, 3, 2), _c3(c3, c3, 2, Residual)
        self.down4, self.stage4 = Conv(c3, c4, 3, 2), _c3(c4, c4, 3, Residual)
        self.down5, self.stage5 = Conv(c4, c5, 3, 2), _c3(c5, c5, 1, Residual)
        self.sppf = SPPF(c5)

        block: Callable[[int, int], nn.Module] = c2f_attn if attention else _c3
        (l5, l4, l3), (t4, t3), (o2, o3, o4, o5) = widths.lateral, widths.top_down, widths.outputs
        self.lateral5, self.top_down4 = Conv(c5, l5), block(l5 + c4, t4)
        self.lateral4, self.top_down3 = Conv(t4, l4), block(l4 + c3, t3)
        if p2:
            self.lateral3, self.p2 = Conv(t3, l3), (CarC2f if car else block)(l3 + c2, o2)
            self.rise3, self.p3 = Conv(o2, o2, 3, 2), block(o2 + l3, o3)
        outputs = (o2, o3, o4, o5) if p2 else (t3, o4, o5)
        self.rise4, self.p4 = Conv(outputs[-3], outputs[-3], 3, 2), block(outputs[-3] + l4, o4)
        self.rise5, self.p5 = Conv(o4, o4, 3, 2), block(o4 + l5, o5)
        self.head = QualityHead(outputs, classes) if quality else Head(outputs, classes, light=False)
        self._has_p2 = p2

    def levels(self, images: Tensor) -> list[Tensor]:
        c2 = self.stage2(self.down2(self.stem(images)))
        c3 = self.stage3(self.down3(c2))
        c4 = self.stage4(self.down4(c3))
        lateral5 = self.lateral5(self.sppf(self.stage5(self.down5(c4))))
        lateral4 = self.lateral4(self.top_down4(joined(doubled(lateral5), c4)))
        fine = [self.top_down3(joined(doubled(lateral4), c3))]
        if self._has_p2:
            lateral3 = self.lateral3(fine[0])
            p2 = self.p2(joined(doubled(lateral3), c2))
            fine = [p2, self.p3(joined(self.rise3(p2), lateral3))]
        p4 = self.p4(joined(self.rise4(fine[-1]), lateral4))
        return [*fine, p4, self.p5(joined(self.rise5(p4), lateral5))]
