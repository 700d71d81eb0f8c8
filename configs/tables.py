# The tables of `fourdet reproduce`. docs/tools.md describes this file.
_base_ = ['comparison.py']


def stage(config, options=(), train=True):
    return dict(config=config, options=dict(options), train=train)


def recipes(*names):
    return {f'`{name}`': name for name in names}


def pretraining(**model):
    return stage('uni4d/p4t-tiny_msr_pretrain', {f'model.{k}': v for k, v in model.items()})


def few_labels(shots, *settings, recipe='uni4d/p4t-small_msr_finetune'):
    options = {key: value for part in settings for key, value in part.items()}
    return stage(recipe, {'train_dataloader.dataset.shots': shots, **options})


msr = dict(task='3D Action Recognition', dataset='MSR-Action3D')
top1 = {'All 297': 'accuracy/top1', 'The published 287': 'accuracy/top1_published'}
linear = 'uni4d/p4t-tiny_msr_linear'
probes = {'Nearest neighbour': 'probe/knn', 'Linear': 'probe/linear'}

methods = {
    'No pre-training': stage('uni4d/p4t-tiny_msr_pretrain', train=False),
    'A3: Uni4D': pretraining(),
    'A0: geometry alone': pretraining(heads=dict(latent=None, motion=None, clip=None)),
    'A1: one token for both': pretraining(heads=dict(latent=dict(query='geometry'))),
    'A2: two decoders': pretraining(neck=dict(shared=False)),
    'Without geometry': pretraining(heads=dict(geometry=None)),
    'Without the latent loss': pretraining(heads=dict(latent=None)),
    'Without the motion loss': pretraining(heads=dict(motion=None)),
    'Without the global loss': pretraining(heads=dict(clip=None)),
    'MaST-Pre': stage('mast_pre/p4t-tiny_msr_pretrain'),
    'GATS, no pre-training': stage('uni4d/gats-tiny_msr_pretrain', train=False),
    'Uni4D on GATS': stage('uni4d/gats-tiny_msr_pretrain'),
}

plus = 'uni4d_plus/p4t-small_msr_pretrain'


def short_plus(changes=()):
    """Uni4D+ at a sixth of its steps and half of its frames, scored on the training subjects."""
    options = {
        'train_cfg.max_epochs': 8,
        'train_dataloader.batch_size': 16,
        'train_dataloader.sampler': dict(steps_per_epoch=50, one_group_epochs=4),
        'custom_hooks.2.begin': 4,
        'param_scheduler.0.end': 1,
        'param_scheduler.1.begin': 1,
        'train_dataloader.dataset.pipeline.0.num_frames': 12,
        'test_dataloader.dataset.pipeline.0.num_frames': 12,
        'test_dataloader.dataset.split': 'train',
        'test_evaluator.query_groups': None,
    }
    return stage(plus, {**options, **dict(changes)})


def without(*heads):
    return {f'model.heads.{head}': None for head in heads}


no_clusters = {'custom_hooks.2.begin': 8}
remedies = {
    'Uni4D+': short_plus(),
    'Without clusters': short_plus(no_clusters),
    'Without clusters and agreement': short_plus(
        {**no_clusters, 'model.heads.agreement.loss.weight': 0}
    ),
    'Without one person a step': short_plus(
        {'train_dataloader.sampler': dict(steps_per_epoch=50, one_group_epochs=0)}
    ),
    'Without place noise': short_plus({'model.place_noise': 0}),
    "With the paper's decoder": short_plus(
        {'model.neck.cross_attention': False, 'model.neck.visible_position': True}
    ),
    'Without centred targets': short_plus({'model.heads.latent.center': False}),
    'Without token spread': short_plus(without('spread')),
    'Without geometry': short_plus(without('geometry')),
    'Without the latent loss': short_plus(without('latent')),
    'Without the motion and global losses': short_plus(without('motion', 'clip')),
    "Without all four of the paper's losses": short_plus(
        {**without('geometry', 'latent', 'motion', 'clip'), 'model.neck': None}
    ),
}
diagnostics = {
    'Geometry gain': 'diagnostics/context_gain_geometry',
    'Latent gain': 'diagnostics/context_gain_latent',
    'Token cosine': 'diagnostics/encoder_token_cosine',
}


def first_steps(recipe, changes=()):
    """Two rows: 300 steps of a full-size recipe, and its untrained model."""
    options = {
        'train_cfg.max_epochs': 5,
        'train_dataloader.batch_size': 2,
        'train_dataloader.sampler': dict(steps_per_epoch=60),
        'param_scheduler': [
            dict(type='LinearLR', start_factor=1e-6 / 3e-4, by_epoch=False, end=60),
            dict(type='CosineAnnealingLR', eta_min=1e-6, by_epoch=False, begin=60),
        ],
        **dict.fromkeys(['val_dataloader', 'val_evaluator', 'val_cfg']),
        'test_dataloader.batch_size': 2,
        'test_dataloader.dataset.split': 'train',
        'test_dataloader.dataset.groups': [1, 2],
        'test_evaluator.query_groups': None,
        **dict(changes),
    }
    return {
        f'`{recipe}`': stage(recipe, options),
        f'`{recipe}`, untrained': stage(
            recipe, {**options, 'default_hooks.diagnostics': None}, train=False
        ),
    }


first_window = {'test_dataloader.dataset.pipeline.0.step': 1000}
paper_size = {
    **first_steps('uni4d/p4t_msr_pretrain', first_window),
    **first_steps('uni4d_plus/p4t_msr_pretrain'),
}

radar = 'uni4d_plus/p4t-tiny_radar_pretrain'
radar_rows = {
    "With mHomeGes's labels: `uni4d_radar`": f'{radar}-labelled',
    'No labels, all pieces': radar,
    'No labels, 270 pieces': stage(radar, {'train_dataloader.dataset.shots': 27}),
    'No pre-training': stage(radar, train=False),
}

pretrained, scratch = {'load_from': 'uni4d_msr'}, {'needs_pretrained': False}
gentle = 'uni4d_plus/p4t-small_msr_finetune'
tuned_for_scratch = {
    'model.head': dict(type='MaxPoolHead', hidden_channels=128),
    'optim_wrapper.optimizer.lr': 8e-3,
}

people, with_uni4d = 'people/people_simulated_pretrain', 'people/people-uni4d_simulated_pretrain'
probed_on_msr = {
    'test_dataloader.dataset.type': 'MSRAction3D',
    'test_evaluator.query_groups': [6, 7, 8, 9, 10],
}
as_published = {
    **without('joints', 'performance'),
    'model.mask.ratio': 0.75,
    'model.heads.motion.loss.weight': 1,
    'model.heads.clip.loss.weight': 1,
}


def briefly(recipe, steps_per_epoch, changes=()):
    """Twelve short epochs on simulated people, probed on MSR-Action3D."""
    options = {
        'train_cfg.max_epochs': 12,
        'train_dataloader.batch_size': 32,
        'train_dataloader.sampler.steps_per_epoch': steps_per_epoch,
        'param_scheduler.0.end': 1,
        'param_scheduler.1.begin': 1,
    }
    return stage(recipe, {**options, **probed_on_msr, **dict(changes)})


# With Uni4D's teacher and decoder, three steps cost as much as five without them.
losses = {}
for times in (1, 4, 16):
    losses[f"{times}×, Uni4D's losses"] = briefly(with_uni4d, 3 * times, as_published)
    losses[f"{times}×, the simulator's labels"] = briefly(people, 5 * times)
    losses[f'{times}×, both'] = briefly(with_uni4d, 3 * times)

few, adapt = 'people/people_msr_few-labels', 'people/people_msr_adapt'
two_videos = stage(few, {'train_dataloader.dataset.shots': 2})
anew = {'load_from': None}
own_scratch_recipe = {
    **anew,
    'train_dataloader.sampler.steps_per_epoch': 160,
    'optim_wrapper.optimizer.lr': 5e-3,
    'optim_wrapper.paramwise_cfg.custom_keys.embedder.lr_mult': 1,
    'optim_wrapper.paramwise_cfg.custom_keys.backbone.lr_mult': 1,
}
people_rows = {
    'One video a class': few,
    'One video a class, after the second stage': [adapt, few],
    'Two videos a class': two_videos,
    'Two videos a class, after the second stage': [adapt, two_videos],
    'All labels, quickly': 'people/people_msr_quick',
    'All labels': 'people/people_msr_finetune',
    'All labels, from scratch': stage('people/people_msr_finetune', own_scratch_recipe),
}


def with_and_without_people(recipe):
    return {'From `people`': recipe, 'From scratch': stage(recipe, anew)}


segmentation = {
    'Frame accuracy': 'action_seg/accuracy',
    'Edit': 'action_seg/edit',
    **{f'F1@{overlap}': f'action_seg/f1@{overlap}' for overlap in (10, 25, 50)},
}
backbones = {}
for name, short in {'P4Transformer': 'p4t', 'PPTr': 'pptr', 'GATS': 'gats'}.items():
    recipe = f'people/{short}-tiny_simulated_pretrain'
    backbones[f'{name}, untrained'] = stage(recipe, probed_on_msr, train=False)
    backbones[f'{name}, pre-trained'] = stage(recipe, probed_on_msr)

street = 'p4transformer/p4t-tiny_semantickitti'
ten_classes = [
    *('car', 'road', 'parking', 'sidewalk', 'building', 'fence', 'vegetation', 'trunk', 'terrain'),
    'pole',
]
unseen_drives = {
    'train_dataloader.dataset.exclude_groups': ['04', '10'],
    'test_dataloader.dataset.split': 'trainval',
    'test_dataloader.dataset.groups': ['08', '10'],
}


def short_lidar(recipe, changes=(), epochs=6):
    schedule = {'train_cfg.max_epochs': epochs, 'param_scheduler.0.end': 1}
    return stage(
        recipe, {**unseen_drives, **schedule, 'param_scheduler.1.begin': 1, **dict(changes)}
    )


scored = {'test_evaluator.mean_over': ten_classes}
one_scan = {f'{side}_dataloader.dataset.pipeline.0.num_frames': 1 for side in ('train', 'test')}
lidar_rows = {
    'P4Transformer, three scans': short_lidar(street, scored),
    'P4Transformer, one scan': short_lidar(street, scored | one_scan),
    'GATS, three scans': short_lidar('gats/gats-tiny_semantickitti', scored),
    'P4Transformer, three scans, after Uni4D': [
        short_lidar('uni4d/p4t-tiny_semantickitti_pretrain', epochs=3),
        short_lidar(street, scored),
    ],
}

tables = dict(
    msr=dict(
        msr,
        columns=top1,
        rows=recipes(
            'pptr/pptr-small_msr',
            'pptr/pptr-small_msr_windows',
            'pst_transformer/pst-small_msr',
        ),
    ),
    shrec28=dict(
        task='Hand Gesture Recognition',
        dataset="SHREC'17, 28 classes",
        columns={'Top-1': 'accuracy/top1'},
        rows=recipes(
            'p4transformer/p4t-small_shrec28',
            'p4transformer/p4t-tiny_shrec28',
        ),
    ),
    mhomeges=dict(
        task='Radar Gesture Recognition',
        dataset='mHomeGes with its daily activity',
        columns={'Top-1': 'accuracy/top1'},
        rows=recipes('p4transformer/p4t-small_mhomeges'),
        seeds=[0],
    ),
    radar_gestures=dict(
        task='Radar Gesture Recognition',
        dataset='mHomeGes with its daily activity',
        columns={'Top-1': 'accuracy/top1'},
        rows=recipes('radar/pointnet-tcn_mhomeges'),
        seeds=[0],
    ),
    probe=dict(
        msr,
        columns=top1,
        rows={
            'Uni4D+, maxima of thirds': [plus, linear],
            'Uni4D, maxima of thirds': [pretraining(), linear],
            'Uni4D, one maximum': [pretraining(), stage(linear, {'model.head.segments': 1})],
            'Random weights, maxima of thirds': linear,
        },
    ),
    few_labels=dict(
        msr,
        columns={'All 297': 'accuracy/top1'},
        rows={
            'One video, pre-trained': few_labels(1, pretrained, recipe=gentle),
            'One video, from scratch': few_labels(1, scratch),
            'One video, tuned for scratch': few_labels(1, scratch, tuned_for_scratch),
            'Two videos, pre-trained': few_labels(2, pretrained, recipe=gentle),
            'Two videos, from scratch': few_labels(2, scratch),
            'Two videos, tuned for scratch': few_labels(2, scratch, tuned_for_scratch),
        },
    ),
    people=dict(msr, rows=people_rows, columns={'All 297': 'accuracy/top1'}),
    people_probe=dict(
        msr,
        rows={
            'Untrained': stage(people, probed_on_msr, train=False),
            '`people`': stage(people, {**probed_on_msr, 'load_from': 'people'}, train=False),
        },
        columns=probes,
        seeds=[0],
    ),
    people_hands=dict(
        task='Hand Gesture Recognition',
        dataset="SHREC'17, 28 classes",
        columns={'Top-1': 'accuracy/top1'},
        rows=with_and_without_people('people/people_shrec28_finetune'),
        seeds=[0],
    ),
    people_actions=dict(
        task='Action Segmentation',
        dataset='Constructed from MSR-Action3D',
        columns=segmentation,
        rows=with_and_without_people('people/people_msr-joined_finetune'),
        seeds=[0],
    ),
    people_losses=dict(msr, rows=losses, columns=probes, seeds=[0]),
    people_backbones=dict(msr, rows=backbones, columns=probes, seeds=[0]),
    ablations=dict(msr, rows=methods, columns=probes),
    plus=dict(
        msr, rows={'`uni4d_plus/p4t-small_msr_pretrain`': plus}, columns=probes | diagnostics
    ),
    remedies=dict(msr, rows=remedies, columns=probes | diagnostics, seeds=[0]),
    paper_size=dict(msr, rows=paper_size, columns=probes | diagnostics, seeds=[0]),
    radar=dict(
        task='Few-Shot Gesture Recognition',
        dataset='mTransSee',
        columns={
            **{f'{shots} a class': f'probe/{shots}_shot' for shots in (1, 5, 20)},
            'Token cosine': 'diagnostics/encoder_token_cosine',
        },
        rows=radar_rows,
    ),
    tiny=dict(
        msr,
        columns=top1,
        rows={
            **recipes('p4transformer/p4t-tiny_msr', 'pptr/pptr-tiny_msr'),
            '`uni4d/p4t-tiny_msr_finetune`': [pretraining(), 'uni4d/p4t-tiny_msr_finetune'],
        },
        seeds=[0],
    ),
    quick=dict(msr, columns=top1, rows=recipes('pptr/pptr-tiny_msr_quick')),
    gats=dict(msr, columns=top1, rows=recipes('gats/gats-tiny_msr'), seeds=[0]),
    actions=dict(
        task='Action Segmentation',
        dataset='Constructed from MSR-Action3D',
        columns=segmentation,
        rows=recipes('pptr/pptr-tiny_msr-joined'),
        seeds=[0],
    ),
    lidar=dict(
        task='Semantic Segmentation',
        dataset='80 scans of SemanticKITTI',
        columns={'mIoU': 'semantic_seg/miou', 'Accuracy': 'semantic_seg/accuracy'},
        rows=lidar_rows,
        seeds=[0],
    ),
    scenes=dict(
        task='Semantic Segmentation',
        dataset='Synthetic scenes',
        columns={'mIoU': 'semantic_seg/miou'},
        rows=recipes('demo/p4t-tiny_scenes', 'demo/p4t-tiny_scenes_1frame'),
        seeds=[0],
    ),
)
