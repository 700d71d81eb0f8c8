"""What the pictures of a model's tokens show, against the plain formulas."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree

from fourdet.analysis.pictures.tokens import mask_panel, received_attention, tube_panel
from fourdet.errors import FourdetError
from fourdet.structures import Clip
from tests.helpers import FINETUNE, PRETRAIN, build_model, random_batch


@pytest.fixture
def clip():
    return Clip.from_tensors(random_batch(clips=1, frames=4, points=256)['points'])


def attention_and_weights(model, clip, monkeypatch):
    """What is drawn, and the full weight matrix of each attention in the forward pass."""
    weights, fused = [], F.scaled_dot_product_attention

    def spy(q, k, v, **options):
        identity = torch.eye(k.shape[2]).expand(*k.shape[:2], -1, -1)
        weights.append(fused(q, k, identity, **options))
        return fused(q, k, v, **options)

    with monkeypatch.context() as patch, torch.no_grad():
        patch.setattr(F, 'scaled_dot_product_attention', spy)
        model.eval().output(clip)
    return *received_attention(model, clip), weights


@pytest.mark.parametrize(
    'recipe', [FINETUNE, PRETRAIN, 'pst_transformer/pst-tiny_msr', 'gats/gats-tiny_msr']
)
def test_attention_is_the_last_blocks(recipe, clip, monkeypatch):
    model = build_model(recipe)
    _, levels, weights = attention_and_weights(model, clip, monkeypatch)
    torch.testing.assert_close(levels, {'tokens': weights[-1].sum(dim=2).mean(dim=1)[:, -64:]})
    assert not any('attend' in vars(module) for module in model.modules())


@pytest.mark.parametrize('upper_level', ['frames', 'primitives'])
def test_attention_of_two_levels(upper_level, clip, monkeypatch):
    options = {'upper_level': upper_level, 'num_groups': 4, 'depth': 1}
    options = {f'model__backbone__{key}': value for key, value in options.items()}
    model = build_model('pptr/pptr-tiny_msr', **options)
    _, levels, weights = attention_and_weights(model, clip, monkeypatch)
    lower, upper = (matrix.sum(dim=2).mean(dim=1).view(1, -1) for matrix in weights)
    upper = upper.repeat_interleave(lower.shape[1] // upper.shape[1], dim=1)
    torch.testing.assert_close(levels, {'tokens': lower, 'coarse': upper})


def test_a_backbone_without_attention_is_refused(clip):
    with pytest.raises(FourdetError, match='model.backbone'):
        received_attention(build_model(FINETUNE, model__backbone__depth=0), clip)


def points_in(panel, name, frame):
    style = [style.name for style in panel.styles].index(name)
    return panel.frames[frame][panel.codes[frame] == style]


@torch.no_grad()
def test_tubes_and_masks_show_the_clips_own_points(clip):
    model, points = build_model(PRETRAIN), clip.points[0].numpy()
    tokens = model.embedder(clip)
    tubes = tube_panel(points, tokens, model.embedder.radius)
    for step, name in enumerate(['earlier in the clip', 'this frame', 'later in the clip']):
        shown = points_in(tubes, f'tube: {name}', 1)
        assert KDTree(points[step]).query(shown)[0].max() < 1e-5
        assert KDTree(tubes.balls[1][:, :3]).query(shown)[0].max() < tubes.balls[1][0, 3] == 1

    visible, masked = map(tokens.select, model.mask(tokens))
    mask = mask_panel(points, visible, masked)
    assert mask.title == '75% masked' and len(points_in(mask, 'masked anchor', 2)) == 12
    np.testing.assert_array_equal(points_in(mask, 'visible anchor', 2), visible.xyz[0, 8:12])
