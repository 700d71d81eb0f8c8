"""The heads that learn from the simulator, pre-training without a mask, and the backbone."""

import dataclasses

import pytest
import torch

from fourdet.errors import FourdetError
from fourdet.models.backbones import FactorizedTransformer
from fourdet.models.heads import JointsHead, PerformanceHead
from fourdet.registry import MODELS
from fourdet.simulation import JOINTS
from fourdet.structures import Clip, ClipSample, Decoded, PretextBatch, Tokens
from tests.helpers import random_batch

HEADS = {'joints': {'type': 'JointsHead'}, 'performance': {'type': 'PerformanceHead'}}


def grid(clips=4, frames=3, anchors=5):
    return Tokens.from_grid(
        torch.randn(clips, frames, anchors, 16), torch.rand(clips, frames, anchors, 3)
    )


def samples_of(joints):
    return [ClipSample(gt_joints=x, metainfo={'action': n // 2}) for n, x in enumerate(joints)]


def pretext(tokens, joints, **more):
    clip, samples = Clip(torch.zeros(len(joints), 1, 1, 3)), samples_of(joints)
    return PretextBatch(tokens, Decoded(tokens, {}), tokens, None, clip, samples=samples, **more)


def unmasked_model(heads=HEADS):
    embedder = {'type': 'Point4DEmbedder', 'channels': 16, 'radius': 1.0, 'spatial_stride': 16}
    backbone = {'type': 'FactorizedTransformer', 'out_channels': 32, 'depth': 1}
    parts = {'embedder': embedder, 'backbone': backbone, 'mask': None, 'neck': None}
    return MODELS.build({'type': 'MaskedPretrainer', **parts, 'heads': heads})


@pytest.fixture
def joints():
    return torch.randn(4, 3, len(JOINTS), 3) / 3


def test_the_joints_head_learns_the_joints(joints):
    head, batch, errors = JointsHead(16), pretext(grid(), joints), []
    optimizer = torch.optim.Adam(head.parameters(), 0.03)
    for _ in range(100):
        optimizer.zero_grad()
        (loss := head(batch)).backward()
        optimizer.step()
        errors.append(head.diagnose(batch, loss)['joint_error_cm'].item())
    assert errors[0] == pytest.approx(55, abs=15) and errors[-1] < errors[0] / 2


def test_the_joints_loss_ignores_the_place_in_the_room(joints):
    head, tokens = JointsHead(16), grid()
    torch.testing.assert_close(head(pretext(tokens, joints + 2)), head(pretext(tokens, joints)))


def test_the_joints_loss_reads_only_frames_with_tokens(joints):
    head, tokens = JointsHead(16), grid()
    strided = pretext(tokens, joints.repeat_interleave(2, dim=1), temporal_stride=2)
    torch.testing.assert_close(head(strided), head(pretext(tokens, joints)))
    first_frames, moved = tokens.select(torch.arange(10).expand(4, -1)), joints.clone()
    moved[:, 2, 1:] += 1
    torch.testing.assert_close(*(head(pretext(first_frames, x)) for x in (moved, joints)))


def test_performances_of_one_action_must_agree(joints):
    head, tokens = PerformanceHead(16), grid()

    def loss(kinds):
        features = torch.eye(16)[kinds, None].expand_as(tokens.features)
        return head(pretext(tokens.replace(features=features), joints))

    assert loss([0, 0, 1, 1]) < loss([0, 0, 0, 0]) < loss([0, 1, 0, 1])


@pytest.mark.parametrize('name', HEADS)
def test_the_heads_refuse_other_data(name):
    with pytest.raises(FourdetError, match=f'{HEADS[name]["type"]}.*SimulatedPeople'):
        unmasked_model({name: HEADS[name]})(**random_batch(), mode='loss')


def test_without_a_mask_the_encoder_sees_every_token():
    model, batch = unmasked_model(), random_batch(clips=4, frames=4)
    seen = model.pretext(Clip(batch['points']))
    assert seen.masked.index.numel() == 0
    torch.testing.assert_close(seen.encoded.pool(), model(batch['points']))
    batch['data_samples'] = samples_of(torch.randn(4, 4, len(JOINTS), 3))
    model.parse_losses(model(**batch, mode='loss'))[0].backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


def test_a_head_that_decodes_needs_a_mask():
    with pytest.raises(FourdetError, match=r'model\.mask'):
        unmasked_model({'geometry': {'type': 'GeometryHead'}})


@pytest.mark.parametrize('with_class_token', [False, True])
def test_a_masked_grid_gives_what_a_full_grid_of_its_tokens_does(with_class_token):
    backbone, large = FactorizedTransformer(16, out_channels=32, depth=1).eval(), grid(anchors=6)
    large = large.replace(class_token=torch.randn(4, 16) if with_class_token else None)
    kept = large.select(torch.arange(0, 18, 2).expand(4, -1))
    full = dataclasses.replace(kept, index=torch.arange(9).expand(4, -1), grid=(3, 3))
    shuffled = kept.select(torch.rand(4, 9).argsort())
    expected = backbone(full)
    torch.testing.assert_close(backbone(kept).features, expected.features)
    torch.testing.assert_close(backbone(shuffled).coarse.sequence, expected.coarse.sequence)


def test_the_class_token_sees_the_clip_and_order_counts():
    backbone = FactorizedTransformer(16, out_channels=32, depth=1).eval()
    tokens = grid().replace(class_token=torch.zeros(4, 16))
    features = tokens.features.unflatten(1, tokens.grid).flip(1).flatten(1, 2)
    forwards, backwards = backbone(tokens), backbone(tokens.replace(features=features))
    assert forwards.class_token.shape == (4, 32)
    assert not torch.allclose(forwards.class_token, backwards.class_token, atol=1e-3)
    assert not torch.allclose(forwards.pool(), backwards.pool(), atol=1e-3)
