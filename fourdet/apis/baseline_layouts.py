"""How the authors of PSTNet, Motion PointNet and Mamba4D name and configure their models."""

from collections.abc import Callable, Mapping
from itertools import count, takewhile
from typing import Any, NamedTuple

from torch import Tensor

Weights = Mapping[str, Tensor]
Arguments = Mapping[str, Any]
AS_PUBLISHED = {'empty_ball': 'first', 'min_neighbors': 0}
"""The embedder settings with which our operators work as the authors' do."""


class Layout(NamedTuple):
    """How to read one kind of checkpoint.

    Attributes:
        names: Maps a regular expression for the start of their keys to its replacement.
        describe: Returns the model's config, from the renamed weights and their arguments.
        unused: The starts of their keys that have no effect on the model's output.
    """

    names: Mapping[str, str]
    describe: Callable[[Weights, Arguments], dict[str, Any]]
    unused: tuple[str, ...] = ()


def baseline_layout(theirs: Weights) -> Layout | None:
    """Return the layout of a checkpoint of one of the three methods, or None for any other."""
    if 'conv1.spatial_conv_d.weight' in theirs:
        return Layout(_PSTNET_NAMES, _describe_pstnet)
    if any(key.startswith('SA_modules.') for key in theirs):
        return Layout(_motion_pointnet_names(theirs), _describe_motion_pointnet, ('latentattn.',))
    if any(key.startswith('mambaBlocks.') for key in theirs):
        return Layout(_MAMBA4D_NAMES, _describe_mamba4d, ('tube_embedding.conv_d.',))
    return None


def _numbered(weights: Weights, key: str) -> list[Tensor]:
    """Return the weights whose keys are ``key`` with 0, 1, 2, ... in place of its ``{}``."""
    return [weights[name] for name in takewhile(weights.__contains__, map(key.format, count()))]


def _classifier(embedder: dict, backbone: dict, head: dict, weights: Weights) -> dict[str, Any]:
    return {
        'type': 'Classifier',
        'embedder': embedder | AS_PUBLISHED,
        'backbone': backbone,
        'head': head | {'num_classes': len(weights['head.logits.weight'])},
    }


_PSTNET_NAMES = {r'fc\.': 'head.logits.'} | {
    rf'conv{layer}\.{their_part}\.': f'embedder.stages.{stage}.{our_part}.'
    for stage, layer in enumerate(['1', '2a', '2b', '3a', '3b', '4'])
    for their_part, our_part in {
        'spatial_conv_d': 'offset',
        'spatial_conv_f': 'feature',
        'batch_norm': 'norm',
        'temporal': 'temporal',
    }.items()
}


def _describe_pstnet(weights: Weights, args: Arguments) -> dict[str, Any]:
    if args.get('model') == 'NTU':
        raise ValueError(
            "it is PSTNet's model for NTU RGB+D, whose layers compute something else. Only the "
            'model for MSR-Action3D is implemented'
        )
    mid_widths = [len(x) for x in _numbered(weights, 'embedder.stages.{}.offset.weight')]
    temporal = _numbered(weights, 'embedder.stages.{}.temporal.weight')
    stages = len(mid_widths)
    embedder = {
        'type': 'PSTNetEmbedder',
        'radius': args['radius'],
        'num_neighbors': args['nsamples'],
        'mid_widths': mid_widths,
        'widths': [len(x) for x in temporal],
        'temporal_kernels': [
            x.shape[1] // mid for x, mid in zip(temporal, mid_widths, strict=True)
        ],
        # These are fixed in the authors' code, so a checkpoint does not record them.
        'radius_factors': [1, 2, 2, 4, 4, 4][:stages],
        'temporal_strides': [1, 2, 1, 2, 1, 1][:stages],
        'spatial_strides': [2, 2, 1, 2, 1, 2][:stages],
    }
    head = {'type': 'LinearHead', 'frame_pooling': 'mean'}
    return _classifier(embedder, {'type': 'IdentityBackbone'}, head, weights)


def _motion_pointnet_names(theirs: Weights) -> dict[str, str]:
    """Their stages number the linear layer, the norm and the activation of each layer in turn."""
    names, stage = {r'classifier\.1\.': 'head.logits.'}, r'SA_modules\.(\d+)\.convs\.conv\.'
    for layer in range(sum(key.endswith('.norm.weight') for key in theirs)):
        names[rf'{stage}{3 * layer}\.'] = rf'embedder.stages.\1.linears.{layer}.'
        names[rf'{stage}{3 * layer + 1}\.norm\.'] = rf'embedder.stages.\1.norms.{layer}.'
    return names


def _describe_motion_pointnet(weights: Weights, args: Arguments) -> dict[str, Any]:
    stages = range(len(_numbered(weights, 'embedder.stages.{}.linears.0.weight')))
    layers = [_numbered(weights, f'embedder.stages.{s}.linears.{{}}.weight') for s in stages]
    embedder = {
        'type': 'MotionPointNetEmbedder',
        'radii': list(args['radius']),
        'widths': [[len(weight) for weight in stage] for stage in layers],
        'neighbor_counts': list(args['nsamples']),
        'spatial_strides': list(args['spatial_stride']),
    }
    head = {'type': 'LinearHead', 'dropout': args.get('dropout', 0.0)}
    return _classifier(embedder, {'type': 'IdentityBackbone'}, head, weights)


_MAMBA_NAMES = {
    r'norm_f\.': 'norm.',
    r'layers\.(\d+)\.norm\.': r'blocks.\1.norm.',
    **{
        rf'layers\.(\d+)\.mixer\.{theirs}\b': rf'blocks.\1.mixer.{ours}'
        for theirs, ours in {
            'in_proj': 'widen',
            'conv1d': 'convolution',
            'x_proj': 'selection',
            'dt_proj': 'step',
            'A_log': 'log_rates',
            'D': 'skip',
            'out_proj': 'out',
        }.items()
    },
}
_MAMBA4D_NAMES = {
    r'tube_embedding\.encoder\.first_conv\.': 'embedder.point_mlp.',
    r'tube_embedding\.encoder\.second_conv\.': 'embedder.ball_mlp.',
    r'tube_embedding\.pos_embed\.': 'embedder.position.',
    r'tube_embedding\.norm\.': 'backbone.frame_norm.',
    r'pos_embedding\.': 'backbone.position.',
    r'mlp_head\.0\.': 'head.norm.',
    r'mlp_head\.1\.': 'head.hidden.0.',
    r'mlp_head\.3\.': 'head.logits.',
    **{
        rf'{their_stack}\.{theirs}': f'backbone.{our_stack}.{ours}'
        for their_stack, our_stack in {
            r'tube_embedding\.smallMamba': 'within_frames',
            'mambaBlocks': 'across_frames',
        }.items()
        for theirs, ours in _MAMBA_NAMES.items()
    },
}


def _describe_mamba4d(weights: Weights, args: Arguments) -> dict[str, Any]:
    hidden_layers = 'point_mlp.0', 'point_mlp.3', 'ball_mlp.0'
    embedder = {
        'type': 'Mamba4DEmbedder',
        'channels': len(weights['embedder.ball_mlp.3.weight']),
        'radius': args['radius'],
        'num_neighbors': args['nsamples'],
        'spatial_stride': args['spatial_stride'],
        'temporal_kernel': args['temporal_kernel_size'],
        'temporal_stride': args['temporal_stride'],
        'widths': [len(weights[f'embedder.{layer}.weight']) for layer in hidden_layers],
        'position_channels': len(weights['embedder.position.0.weight']),
    }
    mixer = 'backbone.across_frames.blocks.0.mixer.'
    hidden_channels, state_size = weights[mixer + 'log_rates'].shape
    backbone = {
        'type': 'Mamba4D',
        'frame_depth': len(_numbered(weights, 'backbone.within_frames.blocks.{}.mixer.skip')),
        'depth': len(_numbered(weights, 'backbone.across_frames.blocks.{}.mixer.skip')),
        'spatial_order': False,
        'relu': bool(args.get('emb_relu', False)),
        'hidden_channels': hidden_channels,
        'state_size': state_size,
        'kernel': weights[mixer + 'convolution.weight'].shape[-1],
        'step_rank': weights[mixer + 'step.weight'].shape[-1],
        'dropout': args.get('drop_out_in_block', 0.0),
        'drop_path_rate': args.get('drop_path', 0.0),
    }
    head = {'type': 'MaxPoolHead', 'hidden_channels': len(weights['head.hidden.0.weight'])}
    return _classifier(embedder, backbone, head, weights)
