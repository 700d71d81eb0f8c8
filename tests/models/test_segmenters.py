import numpy as np
import pytest
import torch

from fourdet.checkpoint import read_data
from fourdet.errors import FourdetError
from fourdet.models.embedders import GATSEmbedder
from fourdet.models.layers import Point4DConv, PointUpConv
from fourdet.models.losses import CrossEntropyLoss
from fourdet.models.necks import TemporalConvNeck
from fourdet.ops import interpolate_features, use_reference
from fourdet.structures import Level, Tokens
from tests.helpers import build_model, random_batch


def test_unet_layers_give_the_authors_output_and_gradient(shared):
    down, up = Point4DConv(3, [8, 12, 16], 0.3, 16, 4, 3), PointUpConv(16, 3, [12, 10])
    theirs = read_data(shared / 'reference/p4dconv_down_up.pth')['model']
    parts = {
        'conv.conv_d': down.offset,
        'conv.conv_f': down.feature,
        'conv.mlp': down.mlp,
        'deconv.conv': up.mlp,
    }
    for prefix, part in parts.items():
        own = part.eval().state_dict()
        part.load_state_dict({key: theirs[f'{prefix}.{key}'].view_as(own[key]) for key in own})
    expected = np.load(shared / 'reference/p4dconv_down_up.npz')
    level = Level(torch.from_numpy(expected['points']), torch.from_numpy(expected['features']))
    output = up(down(level), level).features
    output.square().sum().backward()
    assert np.abs(output.detach().numpy() - expected['output']).max() < 1e-5
    error = down.offset[0].weight.grad.numpy() - expected['offset_weight_grad']
    assert np.abs(error).max() < 1e-5 * np.abs(expected['offset_weight_grad']).max()


@pytest.mark.parametrize('count', [1, 2, 3, 40])
def test_interpolation(count):
    points, queries = torch.randint(4, (2, count, 3)) / 2, torch.randint(4, (2, 30, 3)) / 2
    features = torch.randn(2, count, 5)
    distances, order = (queries[:, :, None] - points[:, None]).norm(dim=-1).sort(stable=True)
    weights = 1 / (distances[..., :3] + 1e-8)
    nearest = features[torch.arange(2)[:, None, None], order[..., :3]]
    expected = (weights[..., None] * nearest).sum(2) / weights.sum(2, keepdim=True)
    torch.testing.assert_close(interpolate_features(points, features, queries), expected)
    with use_reference():
        torch.testing.assert_close(interpolate_features(points, features, queries), expected)


def test_weighted_loss_ignores_unlabelled_points():
    logits, labels, weights = torch.randn(5, 3), [0, -1, 2, 2, -1], [1.0, 5.0, 2.0]
    terms = [-weights[c] * logits[i].log_softmax(0)[c] for i, c in enumerate(labels) if c >= 0]
    loss = CrossEntropyLoss(class_weights=weights)
    torch.testing.assert_close(loss(logits, torch.tensor(labels)), sum(terms) / 3)
    assert loss(logits, torch.full((5,), -1)) == 0


def test_frames_take_their_nearest_anchor_frame():
    model = build_model('pptr/pptr-tiny_msr-joined', model__embedder__temporal_stride=3).eval()
    logits = model(random_batch(clips=1, frames=9, points=256)['points'])[0]
    assert logits.unique_consecutive(dim=0, return_counts=True)[1].tolist() == [2, 3, 4]


def test_frame_label_outside_the_head():
    batch = random_batch(points=256)
    for sample in batch['data_samples']:
        sample.gt_frame_labels = torch.full((8,), 20)
    with pytest.raises(FourdetError, match='num_classes=20'):
        build_model('pptr/pptr-tiny_msr-joined')(**batch, mode='loss')


def test_gats_windows_of_a_clip_that_runs_backwards():
    embedder = GATSEmbedder(8, frame_interval=1, radius=1, temporal_stride=1)
    frames, dt = embedder.timed_windows(torch.tensor([[2.0, 1.5, 1.0, 0.5, 0.0]]))
    assert (frames[0, 2].tolist(), dt[0, 2].tolist()) == ([0, 2, 4], [1, 0, -1])


def test_temporal_neck_reaches_the_sum_of_its_dilations():
    features = torch.randn(1, 12, 2, 8, requires_grad=True)
    tokens = TemporalConvNeck(8, [1, 2])(Tokens.from_grid(features, torch.randn(1, 12, 2, 3)))
    tokens.per_frame()[0][0, 5].sum().backward()
    assert features.grad[0].abs().sum(dim=(1, 2)).nonzero().flatten().tolist() == [*range(2, 9)]
