# The comparison of the seven models, which tables.py includes. docs/results.md shows its results.
# Every model keeps the settings of its `-tiny` recipe. All get the same clips, and 30 epochs of as
# many steps as fit into five minutes on one core of an AMD EPYC with AVX2.
from mmengine.config import Config

# The recipe, and the steps in an epoch on MSR-Action3D and on SHREC'17.
models = {
    'P4Transformer': ('p4transformer/p4t-tiny_msr', 146, 173),
    'PST-Transformer': ('pst_transformer/pst-tiny_msr', 133, 167),
    'PPTr': ('pptr/pptr-tiny_msr', 118, 165),
    'GATS': ('gats/gats-tiny_msr', 103, 140),
    'PSTNet': ('pstnet/pstnet-tiny_msr', 93, 126),
    'Motion PointNet': ('motion_pointnet/motion-pointnet-tiny_msr', 92, 137),
    'Mamba4D': ('mamba4d/mamba4d-tiny_msr', 70, 101),
}


def five_minutes(recipe, dataset, num_classes, steps_per_epoch, extras):
    data = Config.fromfile(f'{{fileDirname}}/_base_/datasets/{dataset}.py').to_dict()
    options = {
        'model.head.num_classes': num_classes,
        'train_cfg.max_epochs': 30,
        'train_dataloader.sampler.steps_per_epoch': steps_per_epoch,
        'train_dataloader.dataset': data['train_dataloader']['dataset'],
        'test_dataloader.dataset': data['test_dataloader']['dataset'],
    }
    # A test of five clips a video after every epoch would cost more than the training.
    options['test_dataloader.dataset']['pipeline'][0]['num_clips'] = 1
    return dict(config=recipe, options=options, extras=['cost', 'robustness', *extras])


on_msr, on_shrec = {}, {}
for name, (recipe, msr_steps, shrec_steps) in models.items():
    on_msr[name] = five_minutes(recipe, 'msr_tiny_warped', 20, msr_steps, ['best_epoch'])
    on_shrec[name] = five_minutes(recipe, 'shrec28_tiny', 28, shrec_steps, [])

# These recipes train exactly as in the comparison, so they only need their own test of five clips.
own_tests = {}
for name in 'PSTNet', 'Motion PointNet', 'Mamba4D':
    recipe = models[name][0]
    own_tests[f'`{recipe}`'] = [on_msr[name], dict(config=recipe, train=False)]

tables = dict(
    comparison=dict(
        rows={
            **{f'MSR-Action3D: {name}': row for name, row in on_msr.items()},
            **{f"SHREC'17: {name}": row for name, row in on_shrec.items()},
        },
        columns={
            'Top-1': 'accuracy/top1',
            'Corrupted': 'robustness/mean',
            'Parameters': 'cost/parameters',
            'Latency, ms': 'cost/latency_ms',
        },
        plot=['Latency, ms', 'Top-1'],
    ),
    protocols=dict(
        rows=on_msr,
        columns={
            'Last epoch, all 297': 'accuracy/top1',
            'Last epoch, 287': 'accuracy/top1_published',
            'Best epoch, 287': 'accuracy/top1_published@best_epoch',
        },
    ),
    baselines=dict(
        rows=own_tests,
        columns={'All 297': 'accuracy/top1', 'The published 287': 'accuracy/top1_published'},
    ),
)
