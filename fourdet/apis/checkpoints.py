"""Converts checkpoints from the methods' original code, and prepares fourdet's for publishing."""

import argparse
import datetime
import hashlib
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from fourdet.checkpoint import (
    Checkpoint,
    build_stored_model,
    describe_model,
    mismatches,
    read_checkpoint,
    read_data,
    require_file,
)
from fourdet.checkpoint.format import are_weights, write_derived
from fourdet.errors import FourdetError
from fourdet.io.atomic import atomic_path

from .baseline_layouts import AS_PUBLISHED, Layout, baseline_layout

_ENCODER_NAMES = {
    r'tube_embedding\.conv_d\.0\.': 'embedder.offset.',
    r'(?:pos_embedding|encoder_pos_embed)\.': 'embedder.position.',
    r'encoder_norm\.': 'backbone.transformer.norm.',
}
_BLOCK_NAMES = {
    r'0\.(?:fn\.)?norm\.': 'attention_norm.',
    r'0\.(?:fn\.)*to_qkv\.': 'attention.qkv.',
    r'0\.(?:fn\.)*to_out\.0\.': 'attention.out.',
    r'0\.spatial_op\.': 'attention.displacement.',
    # P4Transformer wraps its MLP in `fn`. In PST-Transformer, the norm is the MLP's first layer.
    r'1\.(?:fn\.norm|net\.0)\.': 'mlp_norm.',
    r'1\.(?:fn\.fn\.net\.0|net\.1)\.': 'mlp.0.',
    r'1\.(?:fn\.fn\.net\.3|net\.4)\.': 'mlp.3.',
}
_HEAD_NAMES: dict[str, dict[str, str]] = {
    'MaxPoolHead': {
        r'mlp_head\.0\.': 'head.norm.',
        r'mlp_head\.1\.': 'head.hidden.0.',
        r'mlp_head\.[34]\.': 'head.logits.',
    },
    'ClassTokenHead': {
        r'cls_token(?:_ft)?$': 'head.class_token',
        r'cls_pos(?:_ft)?$': 'head.class_position',
        r'mlp_head\.8\.': 'head.logits.',
        r'mlp_head\.(?=[0145]\.)': 'head.hidden.',
    },
}
_HEAD_NAMES['FrameHead'] = _HEAD_NAMES['MaxPoolHead']


def convert_checkpoint(source: str | Path, destination: str | Path) -> dict[str, Any]:
    """Convert a classifier or an action segmenter from the original code of its method.

    Args:
        source: A file with the entries ``model`` and ``args``, as the authors' scripts save them.
        destination: Where to write the fourdet checkpoint.

    Returns:
        The model's config, which is also stored in ``destination``.
    """
    stored = read_data(source)
    if not (isinstance(stored, dict) and are_weights(stored.get('model'))):
        raise FourdetError(
            f"{source} has no 'model' entry with weights, so it does not seem to come from the "
            "authors' training scripts."
        )
    if Path(destination).exists() and Path(destination).samefile(require_file(source)):
        raise FourdetError(f'{destination} is the source file. Choose another name for the output.')
    args = stored.get('args', {})
    args = vars(args) if isinstance(args, argparse.Namespace) else args
    theirs = {key.removeprefix('module.'): value.detach() for key, value in stored['model'].items()}
    layout = baseline_layout(theirs) or _transformer_layout(theirs)
    used = {key: value for key, value in theirs.items() if not key.startswith(layout.unused)}
    weights = _rename(used, layout.names, source)
    try:
        cfg = layout.describe(weights, args)
    except KeyError as error:
        raise FourdetError(f'{source} has an unknown layout: it lacks {error}.') from error
    except (
        TypeError,
        ValueError,
        AttributeError,
        IndexError,
        ArithmeticError,
        RuntimeError,
    ) as error:
        raise FourdetError(
            f'Cannot make a model from the args and weight shapes in {source}: {error}.'
        ) from error
    model = build_stored_model(cfg, source)
    if faults := mismatches(model, weights):
        raise FourdetError(f'{source} has an unknown layout: {"; ".join(faults)}.')
    converted = Checkpoint(describe_model(cfg, None, None, model), weights)
    write_derived(converted, destination, source, 'convert-checkpoint')
    return cfg


def _transformer_layout(theirs: Mapping[str, Tensor]) -> Layout:
    """Return the layout of P4Transformer and of the methods that build on its code."""
    parts = {key.split('.')[0] for key in theirs}
    head = 'ClassTokenHead' if parts & {'cls_token', 'cls_token_ft'} else 'MaxPoolHead'
    # The HOI4D scripts number their transformers. So does PPTr for MSR-Action3D, but that model has
    # no position layer.
    if {'transformer1', 'pos_embedding'} <= parts:
        head = 'FrameHead'
    stacks = {'(?:encoder_)?transformer1?': 'transformer'}
    if 'transformer2' in parts:
        stacks = {'transformer1': 'lower', 'transformer2': 'upper'}
    blocks = {
        rf'{stack}\.layers\.(\d+)\.{layer}': rf'backbone.{our_stack}.blocks.\1.{our_layer}'
        for stack, our_stack in stacks.items()
        for layer, our_layer in _BLOCK_NAMES.items()
    }
    return Layout(_ENCODER_NAMES | blocks | _HEAD_NAMES[head], partial(_model_config, head=head))


def _rename(
    theirs: Mapping[str, Tensor], names: Mapping[str, str], source: str | Path
) -> dict[str, Tensor]:
    weights, unknown = {}, []
    for key, value in theirs.items():
        pattern = next((pattern for pattern in names if re.match(pattern, key)), None)
        ours = re.sub(pattern, names[pattern], key, count=1) if pattern else None
        if ours is None or ours in weights:
            unknown.append(key)
        elif ours.startswith('head.class_'):
            weights[ours] = value.flatten()
        elif ours.endswith('.convolution.weight'):
            weights[ours] = value
        else:  # Their 1 × 1 convolutions are our linear layers.
            weights[ours] = value.flatten(1) if value.ndim > 2 else value
    if unknown:
        raise FourdetError(f'{source} has an unknown layout. These keys do not fit: {unknown}')
    return weights


def _model_config(
    weights: Mapping[str, Tensor], args: Mapping[str, Any], head: str
) -> dict[str, Any]:
    """Work out the model's config from the shapes of its weights and the stored arguments."""
    num_heads = args['en_heads' if 'en_heads' in args else 'heads']
    stack = 'lower' if any(key.startswith('backbone.lower.') for key in weights) else 'transformer'
    first_block, per_frame = f'backbone.{stack}.blocks.0.', head == 'FrameHead'
    backbone: dict[str, Any] = {'type': 'P4Transformer', 'per_frame': per_frame}
    if stack == 'lower':
        backbone = {'type': 'PPTr', 'upper_level': 'frames' if per_frame else 'primitives'}
    elif first_block + 'attention.displacement.weight' in weights:
        backbone = {'type': 'PSTTransformer'}
    return {
        'type': 'ActionSegmenter' if per_frame else 'Classifier',
        'embedder': {
            'type': 'Point4DEmbedder',
            'channels': len(weights['embedder.offset.weight']),
            'radius': args['radius'],
            'num_neighbors': args['nsamples'],
            'spatial_stride': args['spatial_stride'],
            'temporal_kernel': args['temporal_kernel_size'],
            'temporal_stride': args['temporal_stride'],
            'position': 'embedder.position.weight' in weights,
            'relu': bool(args.get('emb_relu', False)),
            **AS_PUBLISHED,
        },
        'backbone': {
            **backbone,
            'depth': sum(f'.{stack}.' in key and key.endswith('qkv.weight') for key in weights),
            'num_heads': num_heads,
            'head_channels': len(weights[first_block + 'attention.qkv.weight']) // (3 * num_heads),
            'mlp_channels': len(weights[first_block + 'mlp.0.weight']),
            'out_gelu': True,
            'final_norm': 'backbone.transformer.norm.weight' in weights,
        },
        'head': {
            'type': head,
            'num_classes': len(weights['head.logits.weight']),
            'hidden_channels': len(weights['head.hidden.0.weight']),
        },
    }


def publish_checkpoint(source: str | Path, destination: str | Path) -> Path:
    """Write the weights and the spec, without any training state, to ``<name>_<date>-<hash>.pth``.

    The hash is the start of the file's SHA-256.
    """
    destination = Path(destination)
    if destination.suffix != '.pth':
        raise FourdetError(
            f'The output name {destination} must end in .pth. The date and a hash are inserted '
            'before that suffix.'
        )
    stored = read_checkpoint(source)
    contents = Checkpoint(stored.spec, stored.weights).to_bytes()
    digest = hashlib.sha256(contents).hexdigest()[:8]
    path = destination.with_stem(f'{destination.stem}_{datetime.date.today():%Y%m%d}-{digest}')
    with atomic_path(path) as temporary:
        temporary.write_bytes(contents)
    return path
