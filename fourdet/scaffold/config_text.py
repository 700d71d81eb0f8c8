"""The text of a generated config."""

from typing import Any

from fourdet.errors import FourdetError

from .encoder import Encoder
from .sizes import Sizes

_BASES = "'{{$FOURDET_CONFIGS:configs}}/_base_/"
_MODELS = {
    'classification': 'p4t_tiny',
    'action-segmentation': 'pptr_frames_tiny',
    'semantic-segmentation': 'unet_tiny',
    'pretraining': 'uni4d_plus_tiny',
}
_METRICS = {
    'classification': 'VideoAccuracy',
    'action-segmentation': 'ActionSegmentation',
    'semantic-segmentation': 'SemanticSegmentation',
    'pretraining': 'FeatureProbe',
}
_WIDTH = 100
_RADIUS_NOTE = (
    '# The radius is in units, and tubes should hold a part of the subject, such as a hand.'
)


def literal(value: Any) -> str:
    """Python for a plain value. Braces in text are escaped, or MMEngine would fill them in."""
    if isinstance(value, dict):
        if not all(str(key).isidentifier() for key in value):  # A checkpoint's may be any text.
            raise FourdetError(f'A config cannot have the keys {list(value)}.')
        return f'dict({", ".join(f"{key}={literal(item)}" for key, item in value.items())})'
    if isinstance(value, list | tuple):
        return f'[{", ".join(map(literal, value))}]'
    return repr(value).replace('{{', r'{\x7b').replace(r'\x7b{', r'\x7b\x7b')


def _argument(key: str, value: Any) -> str:
    """One line of a dict, or several if it is a long list."""
    if len(line := f'    {key}={literal(value)},') <= _WIDTH or not isinstance(value, list):
        return line
    rows = ['']
    for item in map(literal, value):
        if rows[-1] and len(rows[-1]) + len(item) > _WIDTH - 10:
            rows.append('')
        rows[-1] += f' {item},'
    return '\n'.join([f'    {key}=[', *(f'       {row}' for row in rows), '    ],'])


def _step(kind: str, **arguments: Any) -> str:
    return literal({'type': kind, **arguments})


def _steps(name: str, steps: list[str]) -> str:
    return '\n'.join([f'{name} = [', *(f'    {step},' for step in steps), ']'])


def _frame_samplers(task: str, sizes: Sizes, frames: int) -> tuple[str, str]:
    """For training, and for testing."""
    if task == 'semantic-segmentation':
        return (_step('PastFrames', num_frames=frames),) * 2
    if task == 'action-segmentation':
        window: dict[str, Any] = {'num_frames': frames, 'stride': sizes.frame_stride}
        overlapping = {**window, 'step': 4 * sizes.frame_stride, 'cover': True}
        return _step('WindowFrames', **window), _step('WindowFrames', **overlapping)
    pace = {'warp': 1.5} if task == 'pretraining' else {}
    return (
        _step('SpreadFrames', num_frames=frames, num_clips=4, trim=0.2, **pace),
        _step('SpreadFrames', num_frames=frames, num_clips=5),
    )


def _augmentation(task: str, sizes: Sizes) -> list[str]:
    if task == 'semantic-segmentation':
        degrees = [180 if axis == sizes.up_axis else 3 for axis in range(3)]
        return [_step('RandomRotate', degrees=degrees)]
    mild = task == 'pretraining' and sizes.sparse
    scale, angle, shift = (0.15, 5, 0.4) if mild else (0.3, 12, 0.8)
    return [
        _step('RandomScale', low=1 - scale, high=1 + scale),
        _step('RandomRotate', degrees=[angle] * 3),
        _step('RandomShift', distance=shift / (1 + sizes.sparse)),
    ]


def _scaling(sizes: Sizes) -> list[str]:
    steps = [_step('NormalizePoints', unit=sizes.unit)]
    if sizes.feature_scale:
        center, scale = sizes.feature_center, sizes.feature_scale
        steps.append(_step('NormalizeFeatures', center=center, scale=scale))
    return steps


def _own_model(task: str, sizes: Sizes) -> list[str]:
    """The lines of ``model``, for a start from random weights."""
    embedder: dict[str, Any] = {'radius': sizes.radius, 'point_features': len(sizes.feature_scale)}
    if task != 'semantic-segmentation':
        anchors = 8 if sizes.sparse else 16
        embedder |= {'spatial_stride': sizes.points // anchors, 'empty_ball': 'nearest'}
    lines = [f'    embedder={literal(embedder)},']
    if task == 'action-segmentation' and sizes.sparse:
        lines.append('    backbone=dict(num_groups=2),')
    if task != 'pretraining':
        lines.append("    head=dict(num_classes=len(recordings['classes'])),")
    elif sizes.sparse:  # As tuned on radar.
        agreement = {'segments': 1, 'hidden_channels': 256, 'loss': {'temperature': 0.3}}
        lines += ['    mask=dict(ratio=0.5),', f'    heads=dict(agreement={literal(agreement)}),']
    return lines


def _pretrained_model(encoder: Encoder) -> list[str]:
    """The lines of ``model``, with the encoder's own parts in place of the base's."""
    lines = []
    for part in ('embedder', 'backbone'):
        settings = [f'    {_argument(key, value)}' for key, value in encoder.model[part].items()]
        lines += [f'    {part}=dict(', '        _delete_=True,', *settings, '    ),']
    mask = encoder.model.get('mask')
    return [
        *lines,
        f'    mask={literal(mask and {"ratio": mask.get("ratio", 0.75)})},',
        "    head=dict(num_classes=len(recordings['classes']), hidden_channels=None),",
    ]


def _optimizer(task: str, encoder: Encoder | None) -> dict[str, Any]:
    wrapper: dict[str, Any] = {'clip_grad': {'max_norm': 1.0}}
    if task in ('classification', 'pretraining'):
        wrapper['optimizer'] = {'type': 'MuonAdamW', **({'lr': 1e-3} if encoder else {})}
    elif task == 'action-segmentation':
        wrapper['optimizer'] = {'lr': 2e-3}
    return wrapper


def config_text(
    dataset: dict[str, Any], sizes: Sizes, splits: list[str], encoder: Encoder | None = None
) -> str:
    """A config for the dataset, which has videos in these ``splits``."""
    task = dataset['task']
    semantic, pretraining = task == 'semantic-segmentation', task == 'pretraining'
    training, testing = _frame_samplers(task, sizes, (encoder or sizes).frames)
    if encoder:  # Its own steps sample the points too.
        scaling, model = list(map(literal, encoder.steps)), _pretrained_model(encoder)
        train_points, test_points = [], []
    else:
        scaling, model = _scaling(sizes), _own_model(task, sizes)
        train_points = [_step('SamplePoints', num_points=sizes.points)]
        all_points = [_step('SamplePoints', num_points=sizes.points, map_back=True)]
        test_points = all_points if semantic else train_points
    bases = [f'models/{_MODELS[task]}', 'schedules/adamw_tiny', 'default_runtime']
    lines = [
        '# Written by `fourdet init`. `fourdet print-config` shows it with its bases filled in.',
        _steps('_base_', [f"{_BASES}{base}.py'" for base in bases]),
        '',
        '# What is read, and who is held out of training.',
        'recordings = dict(',
        *(_argument(key, value) for key, value in dataset.items()),
        ')',
        '',
        f'# A typical {"action" if task == "action-segmentation" else "video"} has '
        f'{sizes.typical_frames} frames of {sizes.typical_points} points. The model sees a length '
        'of `unit` as 1.',
        _steps('scaling', scaling),
        _steps(
            'train_pipeline',
            [training, *train_points, '*scaling', *_augmentation(task, sizes), _step('PackClip')],
        ),
        _steps(
            'test_pipeline',
            [testing, *test_points, '*scaling', _step('PackClip')],
        ),
        '',
        f'load_from = {literal(encoder.source)}  # The model and `scaling` are its own.'
        if encoder
        else _RADIUS_NOTE,
        'model = dict(',
        *model,
        ')',
        '',
        '# An epoch is 100 steps. Try more epochs first.',
        f'train_cfg = dict(max_epochs={sizes.epochs}, val_interval=10)',
        f'optim_wrapper = {literal(_optimizer(task, encoder))}',
        'default_hooks = dict(logger=dict(interval=100))',
        'train_dataloader = dict(',
        f'    batch_size={8 if semantic else 16},',
        '    sampler=dict(steps_per_epoch=100),',
        "    dataset=dict(**recordings, split='train', pipeline=train_pipeline"
        + (', views=2),' if pretraining else '),'),
        ')',
    ]
    # Pre-training needs no test split, but its checkpoints take their pipeline from this loader.
    scored = {side: side for side in ('val', 'test') if side in splits}
    for loader, split in ({'test': 'all'} if pretraining else scored).items():
        lines += [
            f'{loader}_dataloader = dict(',
            '    batch_size=16,',
            f"    dataset=dict(**recordings, split='{split}', test_mode=True, "
            'pipeline=test_pipeline),',
            ')',
            f'{loader}_evaluator, {loader}_cfg = {_step(_METRICS[task])}, dict()',
        ]
    return '\n'.join(lines) + '\n'
