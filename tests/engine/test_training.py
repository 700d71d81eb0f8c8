import re
import shutil

import pytest
import torch

from fourdet.checkpoint import read_checkpoint
from fourdet.engine import Runner
from fourdet.engine.hooks import preflight
from fourdet.errors import FourdetError
from fourdet.models.layers import MomentumEncoder
from tests.helpers import (
    FINETUNE,
    PRETRAIN,
    assert_same_weights,
    log_of,
    quick_config,
    small_config,
    train,
    warned,
)


@pytest.fixture(scope='module')
def pretrained(tmp_path_factory):
    runner = train(small_config(PRETRAIN, tmp_path_factory.mktemp('pretrained')))
    return runner, f'{runner.work_dir}/epoch_2.pth'


def test_pretraining_log(pretrained):
    log = log_of(pretrained[0])
    for name in ('geometry', 'latent', 'motion', 'clip'):
        assert f'loss_{name}: ' in log
    assert 'feature_spread: ' in log
    assert log.count('probe/knn: ') == log.count('probe/linear: ') == 2
    assert 'Failed to search registry' not in log


@pytest.mark.parametrize(
    'options',
    [
        {},
        {'optim_wrapper__accumulative_counts': 3, 'custom_hooks__0__end_momentum': 1.0},
        {'train_dataloader__num_workers': 1, 'train_dataloader__persistent_workers': True},
        {'randomness__seed': None},
        {
            'custom_hooks': [{'type': name} for name in ('EMAHook', 'MomentumHook', 'QueueHook')],
            'activation_checkpointing': ['backbone', 'heads'],
        },
    ],
    ids=['plain', 'accumulation', 'workers', 'no seed', 'EMA and gradient checkpointing'],
)
def test_resume_is_exact(tmp_path, options):
    options = {**options, 'model__backbone__dropout': 0.1}
    unbroken = train(quick_config(PRETRAIN, tmp_path / 'a', **options))
    (tmp_path / 'b').mkdir()
    shutil.move(tmp_path / 'a/epoch_1.pth', tmp_path / 'b')
    (tmp_path / 'b/last_checkpoint').write_text(str(tmp_path / 'a/epoch_1.pth'))
    resumed = train(quick_config(PRETRAIN, tmp_path / 'b', resume=True, **options))
    assert 'resumed epoch: 1' in log_of(resumed)
    weights = resumed.model.state_dict()
    assert {'heads.clip.queue.keys', 'momentum_encoder.backbone.transformer.norm.bias'} < set(
        weights
    )
    assert_same_weights(weights, unbroken.model.state_dict())


@pytest.mark.parametrize(
    'changes',
    [
        {'train_cfg__max_epochs': 4},
        {'train_dataloader__batch_size': 2, 'optim_wrapper__accumulative_counts': 2},
        {'optim_wrapper__optimizer__lr': 1e-5},
    ],
)
def test_resume_follows_a_changed_schedule(tmp_path, pretrained, changes):
    first_epoch = f'{pretrained[0].work_dir}/epoch_1.pth'
    resumed = train(quick_config(PRETRAIN, tmp_path, resume=True, load_from=first_epoch, **changes))
    fresh = train(quick_config(PRETRAIN, tmp_path / 'fresh', **changes))
    rates, expected = (run.message_hub.get_scalar('train/lr').data[0] for run in (resumed, fresh))
    assert rates == pytest.approx(expected[len(fresh.train_dataloader) :])
    assert (
        f'{next(iter(changes)).split("__")[0]}.'
        in log_of(resumed).split(' and is now ')[0].splitlines()[-1]
    )


def test_changed_embedder_is_reported(tmp_path, pretrained):
    cfg = small_config(PRETRAIN, tmp_path, load_from=pretrained[1], model__embedder__radius=0.1)
    runner = Runner.from_cfg(cfg)
    runner.test()
    assert warned(runner, r'embedder.radius.*1\.0.*0\.1')


def test_best_checkpoint(tmp_path):
    train(small_config(PRETRAIN, tmp_path, default_hooks__checkpoint__save_best='probe/knn'))
    (best,) = tmp_path.glob('best_probe_knn_*.pth')
    assert read_checkpoint(best).spec.format_version == 2


def test_workers_do_not_change_training(tmp_path, pretrained):
    other = train(quick_config(PRETRAIN, tmp_path, train_dataloader__num_workers=2))
    assert_same_weights(other.model.state_dict(), pretrained[0].model.state_dict())


@pytest.mark.parametrize(('accumulation', 'steps'), [(1, 8), (3, 2)])
def test_momentum_encoder_moves_once_a_step(tmp_path, accumulation, steps):
    cfg = quick_config(PRETRAIN, tmp_path, optim_wrapper__accumulative_counts=accumulation)
    cfg.custom_hooks[0].momentum = 0.6
    runner = Runner.from_cfg(cfg)
    online = runner.model.backbone.transformer.norm.bias
    history = [online.detach().clone()]
    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    runner.optim_wrapper.optimizer.register_step_post_hook(
        lambda *_: history.append(0.6 * history[-1] + 0.4 * online.detach())
    )
    runner.train()
    assert len(history) == 1 + steps
    teacher = runner.model.momentum_encoder.backbone.transformer.norm.bias
    torch.testing.assert_close(teacher, history[-1], rtol=1e-4, atol=1e-9)
    assert runner.model.heads['clip'].queue.position == 4 * accumulation * steps


def test_momentum_schedule(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(MomentumEncoder, 'update', lambda self, online, value: seen.append(value))
    cfg = quick_config(PRETRAIN, tmp_path)
    cfg.custom_hooks[0].update(momentum=0.2, end_momentum=0.9, curve='linear')
    train(cfg)
    assert seen == pytest.approx([0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])


def test_temperature_schedule(tmp_path):
    cfg = quick_config(PRETRAIN, tmp_path)
    cfg.custom_hooks.append(dict(type='TemperatureHook', start=0.01, end=0.05))
    runner, seen = Runner.from_cfg(cfg), []
    runner.model.heads['clip'].loss.register_forward_hook(
        lambda loss, *_: seen.append(loss.temperature)
    )
    runner.train()
    assert (seen[-8], seen[-1]) == pytest.approx((0.01, 0.05)) and seen[-8:] == sorted(seen[-8:])
    assert runner.model.heads['motion'].loss.temperature == pytest.approx(0.05)


@pytest.mark.parametrize('hook', ['MomentumHook', 'QueueHook'])
def test_missing_hook(tmp_path, hook):
    cfg = small_config(PRETRAIN, tmp_path)
    cfg.custom_hooks = [entry for entry in cfg.custom_hooks if entry.type != hook]
    with pytest.raises(FourdetError, match=hook):
        train(cfg)


def test_finetuning_loads_the_whole_encoder(tmp_path, pretrained):
    source, path = pretrained
    runner = train(quick_config(FINETUNE, tmp_path, load_from=path, model__freeze_encoder=True))
    for part in ('embedder', 'backbone'):
        weights = getattr(source.model, part).state_dict()
        assert_same_weights(getattr(runner.model, part).state_dict(), weights)
        assert f'{part} (all {len(weights)} tensors)' in log_of(runner)
    assert 'Not loaded: head.' in log_of(runner)


@pytest.mark.parametrize(
    ('options', 'cause'),
    [
        ({'model__embedder__channels': 32}, r'embedder.offset.weight.*\[64, 4\]'),
        ({'model__embedder__position': False}, 'embedder.position.weight'),
        ({'model__backbone__depth': 5}, 'backbone.depth'),
        ({'model__backbone__num_heads': 4, 'model__backbone__head_channels': 16}, 'num_heads'),
    ],
)
def test_finetuning_refuses_a_mismatch(tmp_path, pretrained, options, cause):
    with pytest.raises(FourdetError, match=cause):
        train(small_config(FINETUNE, tmp_path, load_from=pretrained[1], **options))


def test_testing_needs_the_head_too(tmp_path, pretrained):
    with pytest.raises(FourdetError, match=r'head\.'):
        Runner.from_cfg(small_config(FINETUNE, tmp_path, load_from=pretrained[1])).test()


def test_init_cfg_is_strict_and_reaches_the_momentum_encoder(tmp_path, pretrained):
    source, path = pretrained
    init_cfg = dict(type='Pretrained', checkpoint=path, prefix='backbone.')
    model = Runner.from_cfg(
        small_config(PRETRAIN, tmp_path, model__backbone__init_cfg=init_cfg)
    ).model
    model.init_weights()
    teacher = model.momentum_encoder.backbone
    assert_same_weights(teacher.state_dict(), source.model.backbone.state_dict())
    del init_cfg['prefix']
    with pytest.raises(FourdetError, match=r'\.pth.*transformer.blocks.0'):
        train(small_config(PRETRAIN, tmp_path, model__backbone__init_cfg=init_cfg))


def test_validation_holds_groups_out(tmp_path):
    cfg = small_config(FINETUNE, tmp_path, validation=dict(groups=[2]))
    cfg.train_dataloader.dataset.groups = [1, 2]
    runner = train(cfg)
    loaders = runner.train_dataloader, runner.val_dataloader, runner.test_dataloader
    assert [{info.group for info in loader.dataset.videos} for loader in loaders] == [{1}, {2}, {2}]
    assert 'accuracy/videos: 18' in log_of(runner)


def test_scores_do_not_depend_on_batches_or_workers(tmp_path, pretrained):
    def metrics(**options):
        return Runner.from_cfg(
            small_config(PRETRAIN, tmp_path, load_from=pretrained[1], **options)
        ).test()

    other = metrics(
        test_dataloader__batch_size=7, test_dataloader__num_workers=2, randomness__seed=5
    )
    assert other == metrics()


def test_preflight_changes_no_weight(tmp_path, pretrained):
    without = train(small_config(PRETRAIN, tmp_path, default_hooks__preflight=None))
    assert_same_weights(without.model.state_dict(), pretrained[0].model.state_dict())


@pytest.mark.parametrize('defer', [False, True])
@pytest.mark.parametrize('by_epoch', [False, True])
def test_diverged_run_stops_before_its_checkpoint(tmp_path, defer, by_epoch):
    cfg = quick_config(PRETRAIN, tmp_path, optim_wrapper__optimizer__lr=1e30)
    cfg.default_hooks.runtime_info = {'type': 'LossReadingHook', 'defer': defer}
    cfg.default_hooks.checkpoint.update(by_epoch=by_epoch, interval=1 if by_epoch else 3)
    with pytest.raises(FourdetError, match='loss_geometry.*synthetic_a'):
        train(cfg)
    assert not list(tmp_path.glob('*.pth'))


def test_the_logged_accuracy_is_a_mean_over_steps(tmp_path):
    runner = train(quick_config(FINETUNE, tmp_path, default_hooks__logger__interval=4))
    steps = runner.message_hub.get_scalar('train/clip_accuracy').data[0]
    logged = re.findall(r'clip_accuracy: ([\d.]+)', log_of(runner))
    assert float(logged[-1]) == pytest.approx(steps.mean(), abs=1e-3) != steps[-1]


def test_deferred_losses_all_reach_the_log(tmp_path):
    histories = []
    for defer in (False, True):
        cfg = quick_config(FINETUNE, tmp_path / str(defer), default_hooks__logger__interval=3)
        cfg.default_hooks.runtime_info = {'type': 'LossReadingHook', 'defer': defer}
        histories.append(train(cfg).message_hub.get_scalar('train/loss').data[0].tolist())
    assert len(histories[0]) == 8 and histories[1] == pytest.approx(histories[0], abs=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize('lean', [None, ['backbone']])
def test_compiled_run_trains_alike(tmp_path, lean):
    torch.compiler.reset()
    graphs = []

    def count(graph, inputs):
        graphs.append(graph)
        return graph

    torch._dynamo.register_backend(count, name=tmp_path.name)
    options = {'compile': {'backend': tmp_path.name}, 'activation_checkpointing': lean}
    eager = train(small_config(PRETRAIN, tmp_path))
    compiled = train(small_config(PRETRAIN, tmp_path / 'b', **options))
    assert len(graphs) == 1
    torch.testing.assert_close(compiled.model.state_dict(), eager.model.state_dict())


def test_run_may_end_during_warm_up(tmp_path):
    train(quick_config(FINETUNE, tmp_path, train_cfg__max_epochs=1))
    assert read_checkpoint(tmp_path / 'epoch_1.pth').training.iteration == 4


def test_memory_estimate_counts_the_block_that_is_computed_again(tmp_path, monkeypatch):
    estimates = []
    monkeypatch.setattr(
        preflight.PreflightHook,
        '_count_parts',
        lambda _, runner, size: estimates.append(size) or (1, True),
    )
    for lean in (False, True):
        options = {'model__backbone__depth': 1, 'model__backbone__checkpointing': lean}
        train(small_config(FINETUNE, tmp_path / str(lean), train_cfg__max_epochs=1, **options))
    assert estimates[1] == estimates[0]
