"""The text of a generated config."""

from typing import Any

from .sizes import Sizes

_BASES = "'{{$FOURDET_CONFIGS:configs}}/_base_/"
_MODELS = {
    'classification': 'p4t_tiny',
    'action-segmentation': 'pptr_frames_tiny',
    'semantic-segmentation': 'unet_tiny',
    'pretraining': 'uni4d_tiny',
}
_METRICS = {
    'classification': 'VideoAccuracy',
    'action-segmentation': 'ActionSegmentation',
    'semantic-segmentation': 'SemanticSegmentation',
    'pretraining': 'FeatureProbe',
}
_WIDTH = 100


def literal(value: Any) -> str:
    """Python for a plain value. Braces in text are escaped, or MMEngine would fill them in."""
    if isinstance(value, dict):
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


def _frame_samplers(task: str, sizes: Sizes) -> tuple[str, str]:
    """For training, and for testing."""
    frames = sizes.frames
    if task == 'semantic-segmentation':
        return (_step('PastFrames', num_frames=frames),) * 2
    if task == 'action-segmentation':
        window: dict[str, Any] = {'num_frames': frames, 'stride': sizes.frame_stride}
        overlapping = {**window, 'step': 4 * sizes.frame_stride, 'cover': True}
        return _step('WindowFrames', **window), _step('WindowFrames', **overlapping)
    return (
        _step('SpreadFrames', num_frames=frames, num_clips=4, trim=0.2),
        _step('SpreadFrames', num_frames=frames, num_clips=5),
    )


def _augmentation(task: str, sizes: Sizes) -> list[str]:
    if task == 'semantic-segmentation':
        degrees = [180 if axis == sizes.up_axis else 3 for axis in range(3)]
        return [_step('RandomRotate', degrees=degrees)]
    scale, angle, shift = (0.15, 5, 0.4) if task == 'pretraining' else (0.3, 12, 0.8)
    return [
        _step('RandomScale', low=1 - scale, high=1 + scale),
        _step('RandomRotate', degrees=[angle] * 3),
        _step('RandomShift', distance=shift / (1 + sizes.sparse)),
    ]


def config_text(dataset: dict[str, Any], sizes: Sizes, splits: list[str]) -> str:
    """A config for the dataset, which has videos in these ``splits``."""
    task, channels = dataset['task'], dataset['reader']['channels']
    semantic = task == 'semantic-segmentation'
    scaling = [_step('NormalizePoints', unit=sizes.unit)]
    if channels:
        scaling.append(
            _step('NormalizeFeatures', center=sizes.feature_center, scale=sizes.feature_scale)
        )
    training, testing = _frame_samplers(task, sizes)
    points = _step('SamplePoints', num_points=sizes.points)
    all_points = _step('SamplePoints', num_points=sizes.points, map_back=True)
    embedder: dict[str, Any] = {'radius': sizes.radius, 'point_features': len(channels)}
    if not semantic:
        anchors = 8 if sizes.sparse else 16
        embedder |= {'spatial_stride': sizes.points // anchors, 'empty_ball': 'nearest'}
    model = [f'    embedder={literal(embedder)},']
    if task == 'action-segmentation' and sizes.sparse:
        model.append('    backbone=dict(num_groups=2),')
    if task != 'pretraining':
        model.append("    head=dict(num_classes=len(recordings['classes'])),")
    optimizer: dict[str, Any] = {'clip_grad': {'max_norm': 1.0}}
    if task == 'classification':
        optimizer['optimizer'] = {'type': 'MuonAdamW'}
    elif not semantic:
        optimizer['optimizer'] = {'lr': 2e-3}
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
            [training, points, '*scaling', *_augmentation(task, sizes), _step('PackClip')],
        ),
        _steps(
            'test_pipeline',
            [testing, all_points if semantic else points, '*scaling', _step('PackClip')],
        ),
        '',
        '# The radius is in units, and tubes should hold a part of the subject, such as a hand.',
        'model = dict(',
        *model,
        ')',
        '',
        '# An epoch is 100 steps. Try more epochs first.',
        f'train_cfg = dict(max_epochs={sizes.epochs}, val_interval=10)',
        f'optim_wrapper = {literal(optimizer)}',
        'default_hooks = dict(logger=dict(interval=100))',
        'train_dataloader = dict(',
        f'    batch_size={8 if semantic else 16},',
        '    sampler=dict(steps_per_epoch=100),',
        "    dataset=dict(**recordings, split='train', pipeline=train_pipeline),",
        ')',
    ]
    # Pre-training needs no test split, but its checkpoints take their pipeline from this loader.
    scored = {side: side for side in ('val', 'test') if side in splits}
    for loader, split in ({'test': 'all'} if task == 'pretraining' else scored).items():
        lines += [
            f'{loader}_dataloader = dict(',
            '    batch_size=16,',
            f"    dataset=dict(**recordings, split='{split}', test_mode=True, "
            'pipeline=test_pipeline),',
            ')',
            f'{loader}_evaluator, {loader}_cfg = {_step(_METRICS[task])}, dict()',
        ]
    return '\n'.join(lines) + '\n'
