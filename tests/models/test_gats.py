import math

import numpy as np
import pytest
import torch

from fourdet.models.backbones.gats import TemporalScalingAttention
from fourdet.models.embedders import GATSEmbedder
from fourdet.models.embedders.gats_branches import GaussianBranch, TemporalBranch
from fourdet.ops import fit_gaussians
from fourdet.structures import Clip, Tokens, Tubes
from tests.helpers import build_model, random_batch

GATS = 'gats/gats-tiny_msr'
DEGENERATE = {
    'flat': lambda x: x * torch.tensor([1.0, 1, 0]),
    'collinear': lambda x: x[..., :1] * torch.tensor([1.0, 2, -1]),
    'one point a tube': lambda x: 1e3 * x,
    'duplicates': torch.ones_like,
}


def test_published_parameter_count_of_pst_transformer():
    model = build_model('pst_transformer/pst_msr')
    assert sum(weight.numel() for weight in model.parameters()) == 276_460


def test_without_both_modules_it_is_pst_transformer():
    off = {'model__embedder__gaussian': False, 'model__embedder__temporal_scaling': False}
    gats, pst = build_model('gats/gats_msr', **off), build_model('pst_transformer/pst_msr')
    gats.load_state_dict(pst.state_dict())
    points, uneven = 0.2 * torch.randn(2, 7, 128, 3), torch.rand(2, 7).cumsum(dim=1)
    assert torch.equal(gats.eval()(points, uneven), pst.eval()(points))


def test_only_intervals_over_the_reference_matter():
    model, points = (
        build_model(GATS, model__embedder__frame_interval=0.1).eval(),
        torch.randn(2, 12, 128, 3),
    )
    # The second clip's targets lie midway between two frames.
    times = torch.stack(
        [(0.02 + 0.1 * torch.rand(12)).cumsum(0).double(), torch.arange(12).double() / 15]
    )
    expected = model(points, times)
    for shift in (-3.0, 1.56e9):
        torch.testing.assert_close(model(points, times + shift), expected, atol=1e-5, rtol=0)
    assert (model(points, 3 * times) - expected).abs().max() > 1e-3
    model.embedder.frame_interval = 0.3
    torch.testing.assert_close(model(points, 3 * times), expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(model(points), model(points, 0.3 * torch.arange(12).expand(2, -1)))


@pytest.mark.parametrize(
    ('interval', 'frames', 'dt'),
    [
        (1.0, [[0, 0, 1], [3, 4, 5], [7, 8, 8]], [[0, 0, 1], [-1, 0, 1], [-1, 0, 0]]),
        (0.5, [[0, 0, 2], [2, 4, 6], [6, 8, 8]], [[0, 0, 1], [-1, 0, 1], [-1, 0, 0]]),
        (3.0, [[0, 0, 1], [3, 4, 5], [7, 8, 8]], [[0, 0, 3], [-3, 0, 3], [-3, 0, 0]]),
    ],
)
def test_temporal_radius(interval, frames, dt):
    embedder = GATSEmbedder(8, frame_interval=1, radius=1, temporal_stride=4)
    windows = embedder.timed_windows(interval * torch.arange(9.0)[None])
    assert [part[0].tolist() for part in windows] == [frames, dt]


def test_learned_scale_multiplies_every_time():
    model = build_model(GATS, model__embedder__frame_interval=1.0).eval()
    model.embedder.gaussian.normalize_time = False  # It counts time in frame gaps instead.
    points, times = torch.randn(2, 8, 128, 3), torch.arange(8.0).expand(2, -1)
    slower = model(points, 2 * times)
    assert model.embedder.log_time_scale.exp() == 1
    torch.nn.init.constant_(model.embedder.log_time_scale, math.log(2))
    torch.testing.assert_close(model(points, times), slower, atol=1e-5, rtol=0)


def attention_inputs(anchors):
    xyz = torch.randn(2, 5, anchors, 3)
    tokens = Tokens.from_grid(torch.randn(2, 5, anchors, 16), xyz, torch.rand(2, 5).cumsum(dim=1))
    attention = TemporalScalingAttention(16, 2, 12, False, bias_channels=4)
    torch.nn.init.normal_(attention.beta, std=5)
    return attention, tokens.replace(keys=torch.randn_like(tokens.features))


@pytest.mark.parametrize('class_token', [False, True])
def test_attention_equals_its_formula(class_token):
    attention, tokens = attention_inputs(3)
    tokens = tokens.select(torch.tensor([[0, 1, 4, 13, 14, 12], [3, 5, 6, 7, 9, 11]]))
    gaps = (tokens.time[:, :, None] - tokens.time[:, None]).abs()
    bias = (attention.beta * attention.phi(gaps.log1p()[..., None])).permute(0, 3, 1, 2)
    xyz, keys = tokens.xyz, tokens.keys
    if class_token:
        tokens = tokens.replace(class_token=torch.randn(2, 16))
        bias = torch.nn.functional.pad(bias, (1, 0, 1, 0))
        xyz = torch.cat([xyz.mean(dim=1, keepdim=True), xyz], dim=1)
        keys = torch.cat([torch.zeros(2, 1, 16), keys], dim=1)
    x = tokens.sequence
    q, k, v = (
        (inputs @ weight.T).unflatten(-1, (2, 12)).transpose(1, 2)
        for inputs, weight in zip((x, x + keys, x), attention.qkv.weight.chunk(3), strict=True)
    )
    weights = (q @ k.mT / math.sqrt(12) + bias).softmax(dim=-1)
    moved = torch.einsum('bhij,bijc->bhic', weights, xyz[:, None] - xyz[:, :, None])
    expected = attention.out(
        (weights @ v + attention.displacement(moved)).transpose(1, 2).flatten(2)
    )
    actual = attention(x, tokens)
    torch.testing.assert_close(actual, expected)
    gradients = (
        torch.autograd.grad(y.square().sum(), attention.parameters()) for y in (actual, expected)
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_attention_keeps_no_square_matrix():
    attention, tokens = attention_inputs(100)
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()) or x, lambda x: x
    ):
        attention(tokens.features, tokens)
    assert max(sizes) < 500 * 500 / 2


@pytest.mark.parametrize(('autocast', 'robust'), [(False, True), (True, True), (True, False)])
@pytest.mark.parametrize('shape', DEGENERATE)
def test_degenerate_tubes_stay_finite(shape, autocast, robust):
    model, batch = build_model(GATS), random_batch(clips=2)
    model.embedder.gaussian.reweight = model.embedder.gaussian.normalize_time = robust
    batch['points'] = DEGENERATE[shape](batch['points'])
    batch['timestamps'] = batch['timestamps'] * torch.tensor([[0.0], [1.0]])
    with torch.autocast('cpu', torch.bfloat16, enabled=autocast):
        loss = model(**batch, mode='loss')['loss_class']
    loss.backward()
    assert loss.isfinite() and all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize('shape', ['flat', 'collinear', 'duplicates', 'random'])
def test_statistics_match_numpy(shape):
    points = DEGENERATE.get(shape, lambda x: x)(0.5 * torch.randn(12, 12, 3))
    valid = torch.ones(12, 12).tril().bool()  # From one point to twelve.
    with torch.autocast('cpu', torch.bfloat16):
        fitted = fit_gaussians(points, valid, 0.01)
    for tube in range(12):
        true = points[tube, : tube + 1].double().numpy()
        covariance = np.cov(true, rowvar=False, bias=True) if tube else np.zeros((3, 3))
        covariance, centered = covariance + 0.01 * np.eye(3), true - true.mean(axis=0)
        mahalanobis = (centered @ np.linalg.inv(covariance) * centered).sum(axis=1)
        np.testing.assert_allclose(fitted.mean[tube], true.mean(axis=0), atol=1e-6)
        np.testing.assert_allclose(fitted.covariance[tube], covariance, atol=1e-6)
        np.testing.assert_allclose(fitted.mahalanobis[tube, : tube + 1], mahalanobis, atol=1e-3)
        np.testing.assert_allclose(fitted.condition[tube], np.linalg.cond(covariance), rtol=1e-3)


def test_gaussian_weights_and_gate():
    branch = GaussianBranch(8, 4, sigmas=[0.5, 3], epsilon=0.01, gate=(0.5, -1))
    tubes = Tubes(torch.randn(1, 1, 3, 4, 4), torch.tensor([[[4, 2, 0]]]))
    seen = []
    branch.convolution.register_forward_pre_hook(lambda module, args: seen.extend(args))
    _, _, gate = branch(tubes, torch.ones(4), 1.0)

    true = tubes.offsets[tubes.valid].double().numpy()
    xyz = true[:, :3]
    covariance, centered = np.cov(xyz.T, bias=True) + 0.01 * np.eye(3), xyz - xyz.mean(axis=0)
    likelihood = np.exp(-0.5 * (centered @ np.linalg.inv(covariance) * centered).sum(axis=1))
    for sigma, moments in zip([0.5, 3], seen[0].view(2, 4, 5), strict=True):
        weights = np.exp(-(xyz**2).sum(axis=1) / (2 * sigma**2)) * likelihood
        expected = sum(w * np.outer(o, [1, *o]) for w, o in zip(weights, true, strict=True))
        np.testing.assert_allclose(moments, expected / weights.sum(), atol=1e-4)
    assert gate.item() == pytest.approx(
        1 / (1 + math.e / np.linalg.cond(covariance) ** 0.5), rel=1e-3
    )


def branch_inputs(tubes, radius=1.0, **options):
    """What the convolution and the adapter of a Gaussian branch get."""
    branch, seen = GaussianBranch(8, 4, [3, 0.5], 0.01, (0.5, -1), **options), []
    for part in (branch.convolution, branch.adapter):
        part.register_forward_pre_hook(lambda module, args: seen.append(args[0][0, 0]))
    branch(tubes, torch.tensor([1 / radius] * 3 + [1.0]), radius)
    return seen


def test_reweighted_statistics_ignore_an_outlier():
    offsets = torch.randn(1, 1, 3, 16, 4) * torch.tensor([1.0, 1, 0, 1])
    offsets[0, 0, 0, 0, :3] = torch.tensor([0, 0, 3.0])
    tubes = Tubes(offsets, torch.full((1, 1, 3), 16))
    plain, reweighted = (branch_inputs(tubes, 2.0, reweight=x)[1] for x in (False, True))
    # The surface's height and thickness: μ_z, and Σ_zz beyond epsilon.
    assert plain[2] > 0.03 and plain[11] > 0.05
    assert reweighted[[2, 11]].tolist() == pytest.approx([0, 0.01], abs=1e-5)

    xyz = offsets[..., :3].reshape(-1, 3).double().numpy() / 2
    centered, covariance = xyz - xyz.mean(axis=0), np.cov(xyz.T, bias=True) + 0.01 * np.eye(3)
    distances = (centered @ np.linalg.inv(covariance) * centered).sum(axis=1)
    weights = np.exp(-distances / 2 - (xyz**2).sum(axis=1) / 18)
    covariance = np.cov(xyz.T, aweights=weights, bias=True) + 0.01 * np.eye(3)
    expected = [*np.average(xyz, 0, weights), *covariance.flat, np.log(np.linalg.cond(covariance))]
    np.testing.assert_allclose(reweighted, expected, atol=1e-3)


def test_a_wide_frame_gap_opens_the_gate_and_leaves_the_moments():
    def moving(gap):
        dt = gap * torch.tensor([-1.0, 0, 1]).view(1, 1, 3, 1, 1)
        offsets = (dt * torch.tensor([0.001, 0, 0, 1])).expand(-1, -1, -1, 8, -1)
        return Tubes(offsets, torch.full((1, 1, 3), 8))

    near, far = (branch_inputs(moving(gap), normalize_time=True)[0] for gap in (1, 3))
    torch.testing.assert_close(far, near, atol=2e-5, rtol=1e-3)
    # Two of the three frames have a dt. Entries 4 and 16 are dx·dt, and 19 is dt².
    assert near[[4, 16, 19]].tolist() == pytest.approx([0.008 / 3, 0.008 / 3, 2 / 3], rel=1e-3)
    assert branch_inputs(moving(3))[0][19] == pytest.approx(6, rel=1e-3)
    branch = GaussianBranch(8, 4, [1], 0.2, (0.5, -1), normalize_time=True)
    logits = [branch(moving(gap), torch.ones(4), 1.0)[2].logit().item() for gap in (0.5, 1, 3)]
    assert logits == pytest.approx([-1, -1, -1 + 2 * math.log(3)], abs=5e-3)


def test_velocity_is_the_same_at_any_rate():
    embedder = GATSEmbedder(8, frame_interval=0.1, radius=9, num_neighbors=32, temporal_stride=1)
    cloud, velocity = torch.rand(32, 3), torch.tensor([0.3, 0, -0.1])
    for interval in (0.05, 0.1, 0.4):
        times = interval * torch.arange(5.0)
        clip = Clip((cloud + velocity * times[:, None, None] / 0.1)[None], times[None])
        torch.testing.assert_close(
            TemporalBranch.velocity(embedder(clip).tubes)[0], velocity.expand(5, 3)
        )
