import pytest
import torch

from fourdet.config.recipes import shipped_configs
from fourdet.engine import load_config
from fourdet.models.backbones import PPTr
from fourdet.models.embedders import Point4DEmbedder
from fourdet.models.layers import Transformer
from fourdet.ops import fit_planes, nearest_plane
from fourdet.registry import MODELS
from fourdet.simulation import JOINTS
from fourdet.structures import Clip, Tokens
from tests.helpers import build_model, random_batch

SIZES = dict(depth=2, num_heads=2, head_channels=4, mlp_channels=8)


def room(points, seed):
    """Noisy points on the six sides of a turned 4 × 3 × 5 box, and each point's side."""
    generator = torch.Generator().manual_seed(seed)
    side = torch.randint(6, (points,), generator=generator)
    xyz = torch.rand(points, 3, generator=generator)
    xyz[torch.arange(points), side // 2] = (side % 2).float()
    xyz = xyz * torch.tensor([4.0, 3, 5]) + 0.01 * torch.randn(points, 3, generator=generator)
    return xyz @ torch.linalg.qr(torch.randn(3, 3, generator=generator)).Q, side


@pytest.mark.parametrize('seed', range(5))
def test_planes_of_a_room(seed):
    xyz, side = room(2048, seed)
    found = nearest_plane(xyz[None], fit_planes(xyz[None], 6, threshold=0.04))[0]
    plane_of_side = torch.stack([found[side == s].mode().values for s in range(6)])
    assert len(plane_of_side.unique()) == 6
    assert (found == plane_of_side[side]).float().mean() > 0.97


@pytest.mark.parametrize(
    'points',
    [
        torch.zeros(1, 50, 3),
        torch.ones(1, 1, 3),
        torch.arange(9.0)[None, :, None].expand(2, 9, 3),
        torch.eye(3)[None],
    ],
)
def test_always_the_same_number_of_planes(points):
    planes = fit_planes(points, 8, threshold=0.1)
    assert planes.shape == (len(points), 8, 4) and not planes.isnan().any()
    assert not nearest_plane(points, planes).any()


def test_tokens_take_their_anchors_plane():
    xyz, _ = room(512, 0)
    embedder = Point4DEmbedder(8, 0.5, spatial_stride=8, planes=dict(num_planes=6, threshold=0.04))
    tokens = embedder(Clip(xyz[None, None]))
    assert len(tokens.group.unique()) == 6
    for group in range(6):
        anchors = tokens.xyz[tokens.group == group]
        assert torch.linalg.svdvals(anchors - anchors.mean(dim=0))[-1] < 0.1


@pytest.mark.parametrize('upper_level', ['primitives', 'frames'])
@pytest.mark.parametrize('given_groups', [False, True])
def test_equals_a_loop_over_primitives(upper_level, given_groups):
    model, lower = PPTr(8, 2, upper_level, **SIZES), Transformer(8, **SIZES)
    lower.load_state_dict(model.lower.state_dict())
    tokens = Tokens.from_grid(torch.randn(1, 4, 6, 8), torch.randn(1, 4, 6, 3))
    # Four tokens of frame 0, none of frame 1, one of frame 2 and two of frame 3.
    tokens = tokens.select(torch.tensor([[0, 2, 3, 5, 13, 18, 23]]))
    frames = [[[0, 1], [2, 3]], [[4]], [[5], [6]]]
    if given_groups:
        tokens = tokens.replace(group=torch.tensor([[1, 0, 1, 1, 1, 0, 0]]), num_groups=2)
        frames = [[[1], [0, 2, 3]], [[4]], [[5, 6]]]

    expected, pooled = torch.empty(7, 8), []
    for primitives in frames:
        for members in primitives:
            expected[members] = lower(tokens.features[:, members].relu())[0]
        units = primitives if upper_level == 'primitives' else [sum(primitives, [])]
        pooled += [expected[members].amax(dim=0) for members in units]
    upper = model.upper(torch.stack(pooled).relu()[None])[0]

    actual = model(tokens)
    torch.testing.assert_close(actual.features[0], expected)
    torch.testing.assert_close(actual.coarse.features[actual.coarse.present], upper)
    torch.testing.assert_close(actual.pool()[0], upper.amax(dim=0))
    per_frame, present = actual.per_frame()
    assert present.tolist() == [[True, False, True, True]]
    torch.testing.assert_close(
        per_frame[0, 0], upper[: 2 if upper_level == 'primitives' else 1].amax(0)
    )


def test_uni4d_decodes_the_lower_level_and_aligns_motion_on_the_upper():
    planes = dict(num_planes=9, threshold=0.3, trials=16)
    model = build_model('uni4d/pptr-tiny_msr_pretrain', model__embedder__planes=planes)
    assert model.pretext(Clip(random_batch()['points'])).encoded.coarse.grid == (4, 9)
    logged = model(**random_batch(), mode='loss')
    upper = model.backbone.upper.norm.weight
    for name in ('geometry', 'latent', 'motion', 'clip'):
        (gradient,) = torch.autograd.grad(
            logged[f'loss_{name}'], upper, allow_unused=True, retain_graph=True
        )
        assert (gradient is not None) == (name == 'motion')


@pytest.mark.filterwarnings('error:.*model.backbone.num_groups')
@pytest.mark.parametrize('name', [name for name in shipped_configs() if 'pptr' in name])
def test_recipes_leave_tokens_someone_to_attend_to(name):
    cfg = load_config(name)
    cfg.model.embedder.channels = 8
    cfg.model.backbone.update(SIZES)
    model = MODELS.build(cfg.model)
    points = cfg.train_dataloader.dataset.pipeline[1].num_points
    batch = random_batch(clips=2, frames=4, points=points)
    for sample in batch['data_samples']:
        sample.gt_frame_labels = torch.zeros(4, dtype=torch.int64)
        sample.gt_joints, sample.action = torch.zeros(4, len(JOINTS), 3), 0
    assert model.parse_losses(model(**batch, mode='loss'))[0].isfinite()


def test_primitives_of_one_token_are_reported():
    with pytest.warns(UserWarning, match='model.backbone.num_groups'):
        PPTr(8, 4, **SIZES)(Tokens.from_grid(torch.randn(1, 2, 4, 8), torch.randn(1, 2, 4, 3)))
