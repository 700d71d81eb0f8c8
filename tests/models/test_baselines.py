"""PSTNet, Motion PointNet and Mamba4D. The authors' outputs are checked with the conversion."""

import copy

import pytest
import torch

from fourdet.analysis.benchmark.plain import plain_copy
from fourdet.engine import load_config
from fourdet.errors import FourdetError
from fourdet.models.backbones import Mamba4D
from fourdet.models.embedders import MotionPointNetEmbedder
from fourdet.models.heads import LinearHead
from fourdet.models.input_weights import with_other_channels
from fourdet.models.layers.anchors import sample_anchors
from fourdet.models.masks import VideoMask
from fourdet.registry import MODELS
from fourdet.structures import Clip, Tokens
from tests.helpers import build_model, random_batch

PSTNET, MOTION, MAMBA = TINY = [
    'pstnet/pstnet-tiny_msr',
    'motion_pointnet/motion-pointnet-tiny_msr',
    'mamba4d/mamba4d-tiny_msr',
]


def calibrated(model, points):
    """In evaluation mode, with BatchNorm fitted to the points. Otherwise PSTNet's signal fades."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.momentum = None
    with torch.no_grad():
        model(points)
    return model.eval()


@pytest.mark.parametrize(
    ('recipe', 'published'),
    # The authors of Mamba4D also count a 1024 × 4 weight that they never use.
    [(PSTNET, 8_258_897), (MOTION, 723_092), (MAMBA, 109_805_716 - 4096)],
)
def test_published_sizes(recipe, published):
    cfg = load_config(recipe.replace('-tiny', ''))
    with torch.device('meta'):
        assert sum(weight.numel() for weight in MODELS.build(cfg.model).parameters()) == published


@pytest.mark.parametrize('frames', [1, 7])
@pytest.mark.parametrize('recipe', TINY)
def test_clips_of_any_length_are_scored_separately(recipe, frames):
    points = 2 * torch.rand(2, frames, 250, 3)
    model = calibrated(build_model(recipe), points)
    torch.testing.assert_close(model(points)[1:], model(points[1:]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize('recipe', TINY)
def test_a_new_point_channel_starts_without_effect_and_can_learn(recipe):
    points, features = 2 * torch.rand(2, 4, 128, 3), torch.rand(2, 4, 128, 1)
    trained = calibrated(build_model(recipe), points)
    model = build_model(recipe, model__embedder__point_features=1).eval()
    model.load_state_dict(with_other_channels(model, trained.state_dict(), [None]))
    output = model(points, features=features)
    torch.testing.assert_close(output, trained(points), atol=1e-4, rtol=1e-4)
    first = next(model.embedder.parameters())
    assert torch.autograd.grad(output.sum(), first)[0][:, -1].any()


@pytest.mark.parametrize('recipe', TINY)
def test_a_stray_point_is_ignored(recipe):
    points = 0.2 * torch.rand(1, 4, 128, 3)
    model = calibrated(build_model(recipe), points)
    points[:, :, -1] = points[:, :, 0]
    strayed = points.index_fill(2, torch.tensor([127]), 9)
    assert torch.equal(model(strayed), model(points))
    model.embedder.min_neighbors = 0
    assert not torch.equal(model(strayed), model(points))


@pytest.mark.parametrize('recipe', TINY)
def test_the_plain_form_trains_alike(recipe):
    model, points = build_model(recipe, model__mask=None), 2 * torch.rand(2, 6, 128, 3)
    results = []
    for form in (model, plain_copy(model)):
        output = form.backbone(form.embedder(Clip(points))).features
        weights = [*form.embedder.parameters(), *form.backbone.parameters()]
        gradients = torch.autograd.grad(output.sin().mean(), weights)
        results.append((output, torch.cat([gradient.flatten() for gradient in gradients])))
    for ours, plain in zip(*results, strict=True):
        assert (ours - plain).norm() < 2e-3 * plain.norm()


def test_sampling_anchors_again_takes_the_first_ones():
    grid = torch.randint(3, (2, 2, 80, 3)).float()  # It has ties, and few distinct points.
    anchors = sample_anchors(grid, 2)
    for stride in (1, 2):
        assert torch.equal(sample_anchors(anchors, stride, True), sample_anchors(anchors, stride))


def test_the_folded_batch_norm_trains_like_a_real_one():
    folded = MotionPointNetEmbedder([0.5], [[8]], [6], [4])
    norm = folded.stages[0].norms[0]
    norm.weight.data.normal_(), norm.bias.data.normal_()
    real, clip = copy.deepcopy(folded), Clip(3 + torch.rand(2, 3, 32, 3))
    real.stages[0].norms[0].__class__ = type('Subclass', (torch.nn.BatchNorm1d,), {})
    results = []
    for embedder in (folded, real):
        features = embedder(clip).features
        gradients = torch.autograd.grad(features.sin().mean(), list(embedder.parameters()))
        results.append((features, gradients, embedder.state_dict()))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_frame_means_leave_out_masked_tokens():
    head = LinearHead(1, num_classes=1, frame_pooling='mean')
    features = torch.tensor([[-9.0, -1, 7], [8, 8, 8], [-3, -5, 9]]).view(1, 3, 3, 1)
    tokens = Tokens.from_grid(features, torch.rand(1, 3, 3, 3)).select(torch.tensor([[7, 0, 6, 1]]))
    torch.testing.assert_close(head(tokens), head.logits(torch.tensor([[-4.0]])))


def test_masked_frames_are_mixed_one_by_one():
    backbone = Mamba4D(16, frame_depth=2, depth=1, slots=2)
    tokens = Tokens.from_grid(torch.randn(2, 4, 5, 16), torch.rand(2, 4, 5, 3))
    some = tokens.select(torch.tensor([[0, 1, 2, 4, 11, 15, 19], [5, 6, 7, 8, 9, 10, 12]]))
    mixed = backbone.mix_frames(some)
    for row, frames in enumerate(some.frame):
        for members in (frames == frame for frame in frames.unique()):
            by_slot = torch.stack(some.features[row, members].chunk(2, dim=1))
            torch.testing.assert_close(mixed[row, :, members], backbone.within_frames(by_slot))


@pytest.mark.parametrize(
    ('spatial_order', 'expected'), [(True, [1, 4, 2, 3, 0]), (False, [2, 4, 0, 3, 1])]
)
def test_the_order_of_a_masked_scan(spatial_order, expected):
    backbone, read = Mamba4D(4, 0, 0, spatial_order=spatial_order), []
    xyz = torch.tensor([[0.9, 0.1, 0.5], [0.7, 0.0, 0.2]]).view(1, 2, 3, 1).expand(-1, -1, -1, 3)
    tokens = Tokens.from_grid(torch.randn(1, 2, 3, 4), xyz).select(torch.tensor([[0, 1, 2, 3, 5]]))
    backbone.activation.register_forward_hook(lambda _, __, output: read.append(output))
    backbone.across_frames.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0]))
    backbone(tokens)
    assert torch.equal(read[1], read[0][:, 3 * expected])


def test_mamba4d_embeds_each_token_by_itself():
    embedder, clip = build_model(MAMBA).embedder.eval(), Clip(random_batch()['points'])
    tokens = embedder(clip)
    split = VideoMask()(tokens)
    visible = embedder(clip, lambda _: split)
    torch.testing.assert_close(visible.features, tokens.select(split[0]).features)


def test_uni4d_pretrains_the_encoder_of_mamba4d():
    model = build_model(f'{MAMBA}_pretrain')
    model.parse_losses(model(**random_batch(), mode='loss'))[0].backward()
    classifier = build_model(MAMBA)
    for name in model.encoder_parts:
        getattr(classifier, name).load_state_dict(getattr(model, name).state_dict())
        assert all(w.grad.any() for w in getattr(model, name).parameters() if w.ndim > 1)


@pytest.mark.parametrize('recipe', [PSTNET, MOTION])
def test_hierarchies_refuse_masked_pretraining(recipe):
    cfg, own = load_config('uni4d/p4t-tiny_msr_pretrain').model, load_config(recipe).model
    cfg.embedder, cfg.backbone = own.embedder, own.backbone
    with pytest.raises(FourdetError, match=own.embedder.type):
        MODELS.build(cfg)


@pytest.mark.parametrize(
    ('recipe', 'key', 'value'),
    [
        (PSTNET, 'embedder__mid_widths', [8]),
        (PSTNET, 'embedder__empty_ball', 'last'),
        (PSTNET, 'head__frame_pooling', 'sum'),
        (MOTION, 'embedder__radii', []),
        (MOTION, 'embedder__widths', [[8], [], [8]]),
        (MAMBA, 'embedder__widths', [8, 8]),
        (MAMBA, 'backbone__slots', 5),
        (MAMBA, 'backbone__state_size', 0),
    ],
)
def test_wrong_settings_are_named(recipe, key, value):
    with pytest.raises(FourdetError, match=key.split('__')[1]):
        build_model(recipe, **{f'model__{key}': value})
