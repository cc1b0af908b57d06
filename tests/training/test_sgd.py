import copy
import math

import pytest
import torch
from torch import nn

from irdrone.training.optimisers import Sgd
from irdrone.training.recipe import choose_recipe
from irdrone.training.task import Progress


def paper(family):
    return choose_recipe("paper", family, False, minutes=None, steps=None, rate=None, seed=0)


def test_the_schedule_is_the_papers():
    sgd = Sgd(nn.Linear(1, 1), paper("s-drone-yolo"), 1)

    def at(epoch):
        return sgd.schedule(Progress(round(400 * epoch), epoch / 250))

    assert at(0) == pytest.approx((0, 0.1, 0.8, 1))
    rate = 0.01 * (0.99 * (1 - 1 / 250) + 0.01)
    assert at(1.8) == pytest.approx((0.6 * rate, 0.04 + 0.6 * rate, 0.32 + 0.6 * 0.937, 5))
    assert at(125.9) == pytest.approx((0.00505, 0.00505, 0.937, 8))
    assert Sgd(nn.Linear(1, 1), paper("yolo11-au-ir"), 2).schedule(Progress(9999, 0.99))[::3] == pytest.approx(
        (1.99e-4, 2)
    )


@pytest.mark.parametrize("scale", [0.01, 10])
def test_updates_are_torchs_nesterov_sgd_on_clipped_sums_and_are_averaged(scale):
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    theirs, sgd = copy.deepcopy(ours), Sgd(ours, paper("yolo11-au-ir"), 1)
    matrix, *rest = theirs.parameters()
    groups = [{"params": [matrix], "weight_decay": 5e-4}, {"params": rest}]
    reference, average = torch.optim.SGD(groups, 0.00505, 0.937, nesterov=True), matrix.detach().clone()
    sgd.state["count.updates"].fill_(2000)
    for update in range(2001, 2004):
        for batch in torch.randn(4, 16, 3):
            (scale * ours(batch).exp().mean()).backward()
            sgd.step(Progress(5000, 0.5))
            (16 * scale * theirs(batch).exp().mean()).backward()
        assert (nn.utils.clip_grad_norm_(theirs.parameters(), 10) > 10) == (scale > 1)
        reference.step()
        reference.zero_grad()
        average.lerp_(matrix.detach(), 1 - 0.9999 * (1 - math.exp(-update / 2000)))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-6, rtol=0)
    torch.testing.assert_close(sgd.result[0].weight, average, atol=1e-6, rtol=0)
    assert sgd.result[1].running_mean.abs().min() > 0
