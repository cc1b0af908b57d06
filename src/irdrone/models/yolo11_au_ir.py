"""YOLO11-AU-IR (Chen et al., PLOS ONE 2025, doi 10.1371/journal.pone.0330074) and the rows of its ablation."""

from torch import Tensor, nn

from irdrone.models.blocks import SPPF, Conv, doubled, joined, stem
from irdrone.models.yolo import Head, Yolo
from irdrone.models.yolo11_blocks import C2PSA, HSAN, EADown, deep_c3k2, plain_c3k2


class Yolo11AuIr(Yolo):
    """With `eadown`, `hsan` and `pcfn` all off, this is YOLO11n-seg."""

    def __init__(
        self, classes: int, *, masks: bool = True, eadown: bool = True, hsan: bool = True, pcfn: bool = True
    ) -> None:
        super().__init__()

        def down(inputs: int, outputs: int) -> nn.Module:
            return EADown(inputs, outputs) if eadown else Conv(inputs, outputs, 3, 2)

        self.stem = stem(16, 3)
        self.down2, self.stage2 = Conv(16, 32, 3, 2), plain_c3k2(32, 64, 0.25)
        self.down3, self.stage3 = down(64, 64), plain_c3k2(64, 128, 0.25)
        self.down4, self.stage4 = down(128, 128), deep_c3k2(128, 128, pcfn)
        self.down5, self.stage5 = down(128, 256), deep_c3k2(256, 256, pcfn)
        self.sppf = SPPF(256)
        self.attention = HSAN(256) if hsan else C2PSA(256)

        self.top_down4 = plain_c3k2(256 + 128, 128)
        self.p3 = plain_c3k2(128 + 128, 64)
        self.rise4, self.p4 = down(64, 64), plain_c3k2(64 + 128, 128)
        self.rise5, self.p5 = down(128, 128), deep_c3k2(128 + 256, 256, pcfn)
        self.head = Head((64, 128, 256), classes, light=True, masks=masks)

    def levels(self, images: Tensor) -> list[Tensor]:
        c3 = self.stage3(self.down3(self.stage2(self.down2(self.stem(images)))))
        c4 = self.stage4(self.down4(c3))
        c5 = self.attention(self.sppf(self.stage5(self.down5(c4))))
        middle = self.top_down4(joined(doubled(c5), c4))
        p3 = self.p3(joined(doubled(middle), c3))
        p4 = self.p4(joined(self.rise4(p3), middle))
        return [p3, p4, self.p5(joined(self.rise5(p4), c5))]
