import math

import pytest
import torch
from scipy.spatial.transform import Rotation

from fourdet.errors import FourdetError
from fourdet.models.backbones import WindowedBackbone
from fourdet.models.input_weights import with_other_channels
from fourdet.models.layers.scan_conv import shape_features
from fourdet.structures import Tokens
from tests.helpers import build_model

BLOCKS = {'depth': 1, 'num_heads': 2, 'head_channels': 8, 'mlp_channels': 16}


def test_shape_features_tell_shapes_apart_whichever_way_they_face():
    cloud = torch.randn(64, 3)
    shapes = torch.stack([cloud * torch.tensor(x) for x in ([1, 1, 0], [1, 0, 1], [0, 0, 1])])
    features = shape_features(shapes, up_axis=2)
    assert features[:, 4].tolist() == pytest.approx([2 * math.tanh(1), 0, 0], abs=0.01)
    assert features[:, 5].argsort().tolist() == [0, 1, 2]
    turn = torch.tensor(Rotation.from_euler('z', 1.0).as_matrix(), dtype=torch.float32)
    torch.testing.assert_close(shape_features(shapes @ turn, 2), features, atol=0.01, rtol=0)
    torch.testing.assert_close(shape_features(shapes.roll(2, -1), up_axis=1), features)


@pytest.mark.parametrize('inner', ['P4Transformer', 'GATS'])
@pytest.mark.parametrize('count', [96, 101, 7])
def test_windows_keep_each_token_in_its_place_and_stay_local(inner, count):
    xyz = torch.zeros(1, 1, count, 3)
    xyz[..., 0] = torch.randperm(count)
    tokens = Tokens.from_grid(10 * torch.randn(1, 1, count, 16), xyz)
    tokens.features.requires_grad_()
    out = WindowedBackbone(16, {'type': inner, **BLOCKS}, window=16)(tokens).features
    assert torch.cosine_similarity(out, tokens.features, dim=-1).min() > 0.9
    (gradient,) = torch.autograd.grad(out[0, xyz[0, 0, :, 0].argmin()].sum(), tokens.features)
    reached = xyz[0, 0, gradient[0].any(dim=1), 0]
    assert len(reached) > 6 and reached.max() < 32


def test_windows_refuse_what_needs_the_whole_clip():
    with pytest.raises(FourdetError, match='P4Transformer'):
        WindowedBackbone(16, {'type': 'P4Transformer', 'per_frame': True, **BLOCKS})


@pytest.mark.parametrize('recipe', ['p4transformer/p4t', 'gats/gats'])
def test_the_newest_scan_is_labelled_with_help_from_the_past_ones(recipe):
    model = build_model(f'{recipe}-tiny_semantickitti').eval()
    points = 3 * torch.randn(1, 3, 512, 3)
    features = torch.randn(1, 3, 512, model.embedder.point_features)
    times = torch.tensor([[0, -0.1, -0.2]])
    logits = model(points, times, features)
    assert logits.shape == (1, 1, 512, 19)
    moved = points + torch.tensor([0, 0, 0.3])[:, None, None]
    assert not torch.allclose(model(moved, times, features), logits, atol=1e-3)
    reads_times = not torch.allclose(model(points, 3 * times, features), logits, atol=1e-5)
    assert reads_times == ('gats' in recipe)
    with pytest.raises(FourdetError, match='model.embedder'):
        model(points[:, :, :9], times, features[:, :, :9])


def test_trained_weights_follow_their_channels():
    recipe, points = 'p4transformer/p4t-tiny_semantickitti', 3 * torch.randn(1, 3, 256, 3)
    trained, wider = build_model(recipe), build_model(recipe, model__embedder__point_features=5)
    wider.load_state_dict(with_other_channels(wider, trained.state_dict(), [None, 1, 0, 2, 3]))
    features = torch.randn(1, 3, 256, 5)
    expected = trained.eval()(points, None, features[..., [2, 1, 3, 4]])
    torch.testing.assert_close(wider.eval()(points, None, features), expected, atol=1e-4, rtol=0)
