"""Converting the checkpoints of PSTNet, Motion PointNet and Mamba4D."""

import argparse

import numpy as np
import pytest
import torch

from fourdet.apis import convert_checkpoint, init_model
from fourdet.errors import FourdetError


@pytest.mark.parametrize('name', ['pstnet_cls', 'motion_pointnet_cls', 'mamba4d_cls'])
def test_authors_outputs(shared, tmp_path, name):
    convert_checkpoint(shared / f'reference/{name}.pth', tmp_path / 'ours.pth')
    expected = np.load(shared / f'reference/{name}.npz')
    output = init_model(tmp_path / 'ours.pth')(torch.from_numpy(expected['points']))
    assert np.abs(output.detach().numpy() - expected['output']).max() < 1e-5


def layer(name, *shape, bias=False):
    return {f'{name}.weight': shape} | ({f'{name}.bias': shape[:1]} if bias else {})


def batch_norm(name, width):
    fields = dict.fromkeys(['weight', 'bias', 'running_mean', 'running_var'], (width,))
    return {f'{name}.{key}': shape for key, shape in (fields | {'num_batches_tracked': ()}).items()}


def pstnet_shapes():
    shapes, narrow = layer('fc', 7, 13, bias=True), 0
    for stage, name in enumerate(['conv1', 'conv2a', 'conv2b', 'conv3a', 'conv3b', 'conv4']):
        mid, wide, window = 4 + stage, 8 + stage, [1, 3, 5, 3, 3, 1][stage]
        shapes |= layer(f'{name}.spatial_conv_d', mid, 3, 1, 1)
        shapes |= layer(f'{name}.spatial_conv_f', mid, narrow, 1, 1) if stage else {}
        shapes |= batch_norm(f'{name}.batch_norm', window * mid)
        shapes |= layer(f'{name}.temporal', wide, window * mid, 1)
        narrow = wide
    return shapes


def motion_pointnet_shapes():
    shapes, narrow = layer('classifier.1', 7, 6, bias=True) | layer('latentattn.qkv', 18, 6), 3
    for stage, widths in enumerate([[4, 5, 6, 7, 8], [6]]):
        narrow, layers = narrow + 3, f'SA_modules.{stage}.convs.conv'
        for number, wide in enumerate(widths):
            shapes |= layer(f'{layers}.{3 * number}', wide, narrow, 1, 1)
            shapes |= batch_norm(f'{layers}.{3 * number + 1}.norm', wide)
            narrow = wide
    return shapes


def mamba_shapes(stack, depth, width=6, hidden=18, state=5, rank=2, kernel=3):
    shapes = layer(f'{stack}.norm_f', width, bias=True)
    for block in (f'{stack}.layers.{number}' for number in range(depth)):
        shapes |= layer(f'{block}.norm', width, bias=True)
        shapes |= {f'{block}.mixer.A_log': (hidden, state), f'{block}.mixer.D': (hidden,)}
        shapes |= layer(f'{block}.mixer.in_proj', 2 * hidden, width)
        shapes |= layer(f'{block}.mixer.conv1d', hidden, 1, kernel, bias=True)
        shapes |= layer(f'{block}.mixer.x_proj', rank + 2 * state, hidden)
        shapes |= layer(f'{block}.mixer.dt_proj', hidden, rank, bias=True)
        shapes |= layer(f'{block}.mixer.out_proj', width, hidden)
    return shapes


def mamba4d_shapes():
    shapes = mamba_shapes('tube_embedding.smallMamba', 11) | mamba_shapes('mambaBlocks', 1)
    for name, shape in {
        'tube_embedding.encoder.first_conv.0': (4, 3, 1),
        'tube_embedding.encoder.first_conv.3': (5, 4, 1),
        'tube_embedding.encoder.second_conv.0': (9, 10, 1),
        'tube_embedding.encoder.second_conv.3': (6, 9, 1),
        'tube_embedding.pos_embed.0': (8, 4),
        'tube_embedding.pos_embed.2': (6, 8),
        'tube_embedding.norm': (6,),
        'pos_embedding': (6, 4, 1),
        'mlp_head.0': (6,),
        'mlp_head.1': (11, 6),
        'mlp_head.3': (7, 11),
    }.items():
        shapes |= layer(name, *shape, bias=True)
    shapes |= batch_norm('tube_embedding.encoder.first_conv.1', 4)
    shapes |= batch_norm('tube_embedding.encoder.second_conv.1', 9)
    return shapes | layer('tube_embedding.conv_d.0', 6, 4, 1, 1)


def convert(folder, shapes, **args):
    weights = {f'module.{key}': torch.rand(shape) for key, shape in shapes.items()}
    torch.save({'model': weights, 'args': argparse.Namespace(**args)}, folder / 'theirs.pth')
    return convert_checkpoint(folder / 'theirs.pth', folder / 'ours.pth')


MAMBA4D_ARGS = dict(
    radius=0.4, nsamples=5, spatial_stride=8, temporal_kernel_size=5, temporal_stride=3
)


@pytest.mark.parametrize(
    ('shapes', 'args', 'expected'),
    [
        (
            pstnet_shapes,
            dict(radius=0.3, nsamples=4),
            dict(radius=0.3, num_neighbors=4, temporal_kernels=[1, 3, 5, 3, 3, 1]),
        ),
        (
            motion_pointnet_shapes,
            dict(radius=[0.3, 0.6], nsamples=[5, 3], spatial_stride=[4, 1]),
            dict(radii=[0.3, 0.6], neighbor_counts=[5, 3], spatial_strides=[4, 1]),
        ),
        (
            mamba4d_shapes,
            dict(MAMBA4D_ARGS, emb_relu=True),
            dict(radius=0.4, num_neighbors=5, temporal_kernel=5, temporal_stride=3, relu=True),
        ),
    ],
)
def test_every_size_comes_from_the_checkpoint(tmp_path, shapes, args, expected):
    cfg = convert(tmp_path, shapes(), **args)
    assert {key: (cfg['embedder'] | cfg['backbone'])[key] for key in expected} == expected
    output = init_model(tmp_path / 'ours.pth')(torch.rand(2, 7, 50, 3))
    assert output.shape == (2, 7) and output.isfinite().all()


@pytest.mark.parametrize(
    ('shapes', 'args', 'named'),
    [
        (pstnet_shapes, dict(radius=0.1, nsamples=9, model='NTU'), 'NTU'),
        (pstnet_shapes, dict(radius=0.1), 'nsamples'),
        (motion_pointnet_shapes, dict(radius=[1], nsamples=[5], spatial_stride=[4]), 'radii'),
        (lambda: mamba4d_shapes() | layer('extra', 2), MAMBA4D_ARGS, 'extra.weight'),
    ],
)
def test_what_does_not_fit_is_named(tmp_path, shapes, args, named):
    with pytest.raises(FourdetError, match=f'theirs.pth.*{named}'):
        convert(tmp_path, shapes(), **args)
    assert not (tmp_path / 'ours.pth').exists()
