import math

import pytest
import torch

from fourdet.engine import load_config
from fourdet.models.heads.mast_pre import octant_votes
from fourdet.registry import MODELS
from fourdet.structures import Clip, Tubes
from tests.helpers import build_model, random_batch


def count_votes(offsets):
    votes = [0.0] * 8
    for x, y, z in offsets:
        azimuth = (math.degrees(math.atan2(y, x)) + 180) % 360
        elevation = math.degrees(math.atan2(z, math.hypot(x, y)))
        half, quadrant = int(z >= 0), int(azimuth // 90)
        from_centre = azimuth - (90 * quadrant + 45)
        beside = (quadrant + (1 if from_centre > 0 else -1)) % 4
        sideways, across = abs(from_centre) / 90, max(0, 45 - abs(elevation)) / 90
        votes[4 * half + quadrant] += (1 - sideways) + (1 - across)
        votes[4 * half + beside] += sideways
        votes[4 * (1 - half) + quadrant] += across
    return votes


def loop_votes(tubes):
    rows = zip(tubes.offsets.flatten(0, 2), tubes.counts.flatten(), strict=True)
    votes = [count_votes(offsets[:count, :3].tolist()) for offsets, count in rows]
    return torch.tensor(votes).view(*tubes.counts.shape, 8)


@pytest.mark.parametrize('on_axes', [False, True])
def test_octant_votes(on_axes):
    offsets = (
        torch.randint(-1, 2, (2, 9, 3, 6, 4)).float() if on_axes else torch.randn(2, 9, 3, 6, 4)
    )
    tubes = Tubes(offsets, torch.randint(7, (2, 9, 3)))
    torch.testing.assert_close(octant_votes(tubes), loop_votes(tubes))
    torch.testing.assert_close(octant_votes(tubes).sum(dim=-1), 2.0 * tubes.counts)


@torch.no_grad()
def test_mast_pre():
    model = build_model('mast_pre/p4t-tiny_msr_pretrain')
    assert model.momentum_encoder is None and list(model.neck.queries) == ['geometry']
    batch, head = model.pretext(Clip(random_batch()['points'] / 3)), model.heads['cardinality']
    votes = loop_votes(batch.masked.tubes)
    target = torch.cat([votes[:, :, 1] - votes[:, :, 0], votes[:, :, 2] - votes[:, :, 1]], dim=-1)
    errors = (head.difference(batch.decoded.queries['geometry']) - target).abs().flatten().tolist()
    expected = sum(e * e / 2 if e < 1 else e - 0.5 for e in errors) / len(errors)
    assert head(batch) == pytest.approx(expected, rel=1e-4)


ALL = 'clip geometry latent motion'


@pytest.mark.parametrize(
    ('name', 'losses', 'queries', 'decoders'),
    [
        ('a0', 'geometry', 1, 1),
        ('a1', ALL, 1, 1),
        ('a2', ALL, 2, 2),
        ('a3', ALL, 2, 1),
        ('b1', 'geometry', 1, 1),
        ('b2', 'latent', 1, 1),
        ('b3', 'geometry latent', 2, 1),
        ('b4', 'geometry latent motion', 2, 1),
        ('b5', 'clip geometry latent', 2, 1),
        ('b6', 'clip latent motion', 1, 1),
        ('b7', ALL, 2, 1),
    ],
)
def test_ablations(name, losses, queries, decoders):
    cfg = load_config(f'uni4d/ablations/p4t_msr_{name}').model
    cfg.embedder.channels = 16
    for part in (cfg.backbone, cfg.neck):
        part.update(channels=16, depth=1, head_channels=2, mlp_channels=8)
    model = MODELS.build(cfg)
    assert (len(model.neck.queries), len(model.neck.transformers)) == (queries, decoders)
    loss, logged = model.parse_losses(model(**random_batch(), mode='loss'))
    loss.backward()
    assert all(w.grad is not None for w in model.parameters() if w.requires_grad)
    assert [key[5:] for key in logged if key.startswith('loss_')] == losses.split()
    assert logged.get('chamfer') == logged.get('loss_geometry')
    assert ('token_cosine' in logged) == ('geometry latent' in losses)
    if 'token_cosine' in logged:
        assert (logged['token_cosine'] > 1 - 1e-6) == (name == 'a1')
