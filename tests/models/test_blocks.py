"""Each new block against its equations, written out the plain way, with gates that are not zero."""

import pytest
import torch
from torch.nn import functional

from irdrone.models.s_drone_blocks import CarC2f, QualityHead, c2f_attn
from irdrone.models.yolo import Head, decode
from irdrone.models.yolo11_blocks import HSAN, PCFN, EADown, SelfAttention


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@torch.no_grad()
def awake(block):
    """In float64, with scalars, biases and statistics away from their starts, and branches as strong as their input."""
    for parameter in block.parameters():
        if parameter.requires_grad:
            parameter.mul_(2) if parameter.ndim > 1 else parameter.uniform_(0.3, 1.2)
    for name, buffer in block.named_buffers():
        if "running" in name:
            buffer.uniform_(0.5, 1.5)
    return block.double().eval()


def maps(*shape):
    return torch.randn(2, *shape, dtype=torch.float64)


def test_c2fattn_gates_each_head_by_its_guide():
    block, x = awake(c2f_attn(48, 128)), maps(48, 5, 7)
    attention = block.units[1]
    attention.guide.data.normal_()
    y0, y1 = block.enter(x).chunk(2, 1)
    y2 = block.units[0](y1)
    match = torch.einsum("bhcyx,hc->bhyx", y2.unflatten(1, (2, 32)), attention.guide.view(2, 32))
    gate = torch.sigmoid(match / 32**0.5 + attention.bias[:, None, None])
    y3 = attention.value.norm(attention.value.conv(y2)) * gate.repeat_interleave(32, 1)
    torch.testing.assert_close(block(x), block.merge(torch.cat([y0, y1, y2, y3], 1)))


@pytest.mark.parametrize("inputs", [64, 48])
def test_car_c2f_follows_equations_3_to_9(inputs):
    block, x = awake(CarC2f(inputs, 64)), maps(inputs, 5, 7)
    y0, y1 = block.c2f.enter(x).chunk(2, 1)
    first, second = block.c2f.units[0]
    fused = block.c2f.merge(torch.cat([y0, y1, y1 + second(first(y1))], 1))

    def gate(layer, means):
        return layer(functional.hardswish(block.squeeze.norm(block.squeeze.conv(means)))).sigmoid()

    a_h, a_w = gate(block.row_gate, fused.mean(3, True)), gate(block.column_gate, fused.mean(2, True))
    expected = fused + block.strength.tanh() * fused * a_h * a_w
    torch.testing.assert_close(block(x), x + expected if inputs == 64 else expected)


def test_p2_qadh_follows_equations_10_to_18():
    head = awake(QualityHead((16, 24, 8, 8), 2))
    p2, p3, p4, p5 = maps(16, 8, 16), maps(24, 4, 8), maps(8, 2, 4), maps(8, 1, 2)
    delta = head.difference(head.fuse(torch.cat([p2, p3.repeat_interleave(2, 2).repeat_interleave(2, 3)], 1)) - p2)
    gate = head.spatial_out(head.spatial(p2)).sigmoid() * head.channel_gate(p2.mean((2, 3), True)).sigmoid()
    floor = 0.25 * head.floor.sigmoid()
    refined = p2 + 0.25 * head.strength.tanh() * (gate * (1 - floor) + floor) * delta
    quality = head.quality_out(refined).sigmoid()
    logits = [
        tower(level) + 1.25 * shift.tanh() * functional.adaptive_max_pool2d(quality, level.shape[2:])
        for tower, level, shift in zip(head.class_towers, (refined, p3, p4, p5), head.shifts, strict=True)
    ]
    raw = head([p2, p3, p4, p5])
    torch.testing.assert_close(raw.classes, torch.cat([it.flatten(2) for it in logits], 2).mT, atol=1e-5, rtol=0)
    torch.testing.assert_close(raw.edges[:, :128].flatten(2), head.box_towers[0](refined).flatten(2).mT)


def test_zero_gates_hide_their_branches_but_get_a_gradient_themselves():
    block, head = CarC2f(16, 16), QualityHead((16, 8), 1)
    head([block(torch.randn(2, 16, 8, 8)), torch.randn(2, 8, 4, 4)]).classes.square().sum().backward()
    assert all(it.grad.abs().min() > 0 for it in (block.strength, head.strength, head.shifts))
    assert not any(it.weight.grad.any() for it in (block.row_gate, head.fuse.conv, head.quality_out))


def test_eadown_blurs_then_convolves_one_half_and_pools_the_other():
    block, x = awake(EADown(8, 12)), maps(8, 6, 10)
    blurred = (x[..., 1:, 1:] + x[..., :-1, 1:] + x[..., 1:, :-1] + x[..., :-1, :-1]) / 4
    peaks = functional.pad(blurred[:, 4:], (1, 1, 1, 1), value=-99).unfold(2, 3, 2).unfold(3, 3, 2).amax((4, 5))
    torch.testing.assert_close(block(x), block.norm(torch.cat([block.strided(blurred[:, :4]), block.pooled(peaks)], 1)))
    assert block(x).shape == (2, 12, 3, 5)
    dropped = (block.train()(x.repeat(50, 1, 1, 1)) == 0).all(3).all(2)
    assert 0.06 < dropped.float().mean() < 0.14


def test_hsan_equals_four_groups_run_apart():
    block, x = awake(HSAN(64)), maps(64, 6, 9)
    assert [it.kernel_size for it in block.strips] == [(5, 5), (1, 7), (7, 1), (1, 11), (11, 1), (1, 21), (21, 1)]
    parts = []
    for group, u in enumerate(x.chunk(4, 1)):

        def own(layer, features, group=group):
            weight, bias = layer.weight.chunk(4)[group], layer.bias.chunk(4)[group]
            return functional.conv2d(features, weight, bias, padding="same", groups=layer.groups // 4)

        for layer in (*block.enter, *block.strips, block.mix):
            u = own(layer, u)
        pooled = u.mean((2, 3), True) + u.amax((2, 3), True)
        channels = own(block.channel_gate[2], own(block.channel_gate[0], pooled).relu()).sigmoid()
        summary = torch.stack([u.mean(1), u.amax(1)], 1)
        parts.append(u * channels * block.height_gate(summary).sigmoid() * block.width_gate(summary).sigmoid())
    assert torch.cat(parts, 1).std() > 0.1
    torch.testing.assert_close(block(x), x + torch.cat(parts, 1))


def test_pcfn_convolves_only_its_first_channels():
    block, x = awake(PCFN(8)), maps(8, 4, 5)
    hidden = functional.gelu(block.widen(x)).detach()
    hidden[:, :4] = functional.gelu(block.partial(hidden[:, :4])).detach()
    torch.testing.assert_close(block(x), block.narrow(hidden))


def test_the_baselines_attention_is_scaled_dot_product_attention():
    block, x = awake(SelfAttention(128)), maps(128, 3, 4)
    query, key, value = block.project(x).view(2, 2, 128, 12).mT.split([32, 32, 64], 3)
    attended = functional.scaled_dot_product_attention(query, key, value).mT.reshape(x.shape)
    torch.testing.assert_close(block(x), block.merge(attended + block.position(value.mT.reshape(x.shape))))


def test_a_box_is_the_expected_bin_in_strides_from_the_cells_centre():
    head = Head((8, 8, 8), 1, light=True)
    anchors = head.anchors([torch.zeros(1, 8, 4 >> level, 8 >> level) for level in range(3)])
    assert anchors[[0, 9, 32, 41]].tolist() == [[4, 4, 8], [12, 12, 8], [8, 8, 16], [48, 16, 32]]
    edges = torch.full((4, 16), -99.0)
    edges[0, 1] = edges[1, 0] = edges[2, 2] = edges[2, 3] = edges[3, 15] = 0
    assert decode(edges.bfloat16(), torch.tensor([1004.0, 12, 8]), head.bins).tolist() == [996, 12, 1024, 132]
