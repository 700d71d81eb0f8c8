"""MMEngine's usual features either work, or are refused with an explanation."""

import copy

import mmengine
import pytest
import torch
from mmengine.optim import OptimWrapper, OptimWrapperDict
from mmengine.registry import RUNNERS
from torch import nn

from fourdet.checkpoint import read_checkpoint
from fourdet.engine import DefaultOptimWrapperConstructor, Runner, load_config
from fourdet.engine.hooks.validation_history import ValidationHistoryHook
from fourdet.engine.loop import EpochBasedTrainLoop
from fourdet.engine.memory import _checkpointed_forward, saved_for_backward
from fourdet.engine.optim.constructor import layers_below_top
from fourdet.errors import FourdetError
from fourdet.registry import HOOKS, LOOPS
from tests.helpers import (
    FINETUNE,
    PRETRAIN,
    assert_same_weights,
    build_model,
    quick_config,
    random_batch,
    train,
    warned,
)


def one_epoch(name, folder, **options):
    return quick_config(name, folder, train_cfg__max_epochs=1, **options)


@pytest.fixture(scope='module')
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp('trained')
    return train(one_epoch(FINETUNE, folder)), str(folder / 'epoch_1.pth')


@pytest.mark.parametrize(
    ('recipe', 'names'),
    [(FINETUNE, 'backbone'), (PRETRAIN, ['embedder', 'backbone.transformer.blocks', 'neck'])],
)
def test_activation_checkpointing_trains_alike_in_less_memory(tmp_path, recipe, names):
    models, sizes = [], []
    for options in ({}, {'activation_checkpointing': names}):
        cfg = one_epoch(
            recipe, tmp_path / str(len(models)), model__backbone__dropout=0.2, **options
        )
        models.append(train(cfg).model)
        with saved_for_backward(models[-1]) as saved:
            models[-1](**random_batch(), mode='loss')
        sizes.append(sum(saved.values()))
    assert_same_weights(*(model.state_dict() for model in models))
    assert sizes[1] < sizes[0] / 2


def test_a_checkpointed_batch_norm_counts_its_batch_once():
    plain = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Tanh())
    lean, x = copy.deepcopy(plain), torch.randn(5, 3)
    plain(x).sum().backward()
    _checkpointed_forward(lean, x).sum().backward()
    assert_same_weights(plain.state_dict(), lean.state_dict())
    assert torch.equal(plain[0].weight.grad, lean[0].weight.grad)


def test_layer_decay_multiplies_the_other_settings(tmp_path):
    paramwise = dict(layer_decay_rate=0.5, custom_keys={'head': dict(lr_mult=3)}, decay_typo=1)
    options = {'optim_wrapper__paramwise_cfg': paramwise, 'optim_wrapper__optimizer__lr': 1.0}
    runner = Runner.from_cfg(one_epoch(FINETUNE, tmp_path, model__backbone__depth=2, **options))
    groups = runner.build_optim_wrapper(runner.optim_wrapper).optimizer.param_groups
    rates = {group['params'][0]: group['lr'] for group in groups}
    blocks = 'backbone.transformer.blocks'
    expected = {'embedder': 1 / 8, f'{blocks}.0': 1 / 4, f'{blocks}.1': 1 / 2, 'head': 3}
    for part, rate in expected.items():
        assert {rates[weight] for weight in runner.model.get_submodule(part).parameters()} == {rate}
    assert warned(runner, 'optim_wrapper.paramwise_cfg.decay_typo')


@pytest.mark.parametrize(
    ('kind', 'layers'), [('P4Transformer', 2), ('PSTTransformer', 2), ('GATS', 2), ('PPTr', 4)]
)
def test_layers_of_every_backbone(kind, layers):
    options = {'model__backbone__depth': 2, 'model__backbone__final_norm': True}
    model = build_model(FINETUNE, model__backbone__type=kind, **options)
    depths = layers_below_top(model)
    in_order = [depths[weight] for weight in model.backbone.parameters()]
    assert in_order == sorted(in_order, reverse=True) and set(in_order) == set(range(layers + 1))
    assert {depths[weight] for weight in model.embedder.parameters()} == {layers + 1}


def test_a_backbone_without_blocks_is_one_layer():
    model = nn.ModuleDict(
        {name: nn.Linear(1, 1, False) for name in ('embedder', 'backbone', 'head')}
    )
    cfg = dict(optimizer=dict(type='SGD', lr=1.0))
    wrapper = DefaultOptimWrapperConstructor(cfg, dict(layer_decay_rate=0.5))(model)
    assert wrapper.get_lr()['lr'] == [0.25, 0.5, 1]


class OwnRunner(Runner):
    pass


@pytest.mark.parametrize(
    ('named', 'built'), [('Runner', Runner), ('Own', OwnRunner), (OwnRunner, OwnRunner)]
)
def test_runner_type(tmp_path, monkeypatch, named, built):
    monkeypatch.setitem(RUNNERS.module_dict, 'Own', OwnRunner)
    assert type(Runner.from_cfg(one_epoch(FINETUNE, tmp_path, runner_type=named))) is built


SGD = dict(optimizer=dict(type='SGD', lr=0.1))


@pytest.mark.parametrize(
    ('options', 'cause'),
    [
        ({'runner_type': 'FlexibleRunner'}, 'runner_type.*fourdet.engine.Runner'),
        ({'default_scope': 'mmdet'}, 'default_scope.*mmdet'),
        ({'work_dir': 's3://bucket/run'}, 'work_dir=s3://bucket/run'),
        ({'default_hooks.checkpoint.out_dir': 's3://bucket'}, 'out_dir=s3://bucket'),
        ({'load_from': 's3://bucket/a.pth'}, 's3://bucket/a.pth.*http'),
        ({'optim_wrapper': dict(_delete_=True, a=SGD, b=SGD)}, 'optim_wrapper.*paramwise_cfg'),
        ({'activation_checkpointing': ['bakbone']}, 'activation_checkpointing.*bakbone'),
        ({'optim_wrapper.paramwise_cfg.layer_decay_rate': 2}, 'layer_decay_rate'),
        ({'model.backbone.attention': nn.Linear}, 'attention=<class'),
    ],
)
def test_refusals(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    cfg = one_epoch(FINETUNE, tmp_path)
    cfg.merge_from_dict(options)
    with pytest.raises(FourdetError, match=cause):
        train(cfg)
    assert not (tmp_path / 's3:').exists()


def test_schedulers_by_name_and_built_optimisers_by_name_are_refused(tmp_path, trained):
    cfg = one_epoch(FINETUNE, tmp_path)
    cfg.param_scheduler = dict(backbone=cfg.param_scheduler)
    with pytest.raises(FourdetError, match='^param_scheduler'):
        Runner.from_cfg(cfg)
    runner = trained[0]
    several = OptimWrapperDict(a=OptimWrapper(torch.optim.SGD(runner.model.parameters())))
    with pytest.raises(FourdetError, match='optim_wrapper.*paramwise_cfg'):
        runner.build_optim_wrapper(several)


def test_another_mmengine_is_refused(tmp_path, monkeypatch):
    cfg = one_epoch(FINETUNE, tmp_path)
    monkeypatch.setattr(mmengine, '__version__', '0.11.0rc3')
    for start in (lambda: load_config(FINETUNE), lambda: Runner.from_cfg(cfg)):
        with pytest.raises(FourdetError, match='0.11.0rc3.*mmengine-lite==0.10.7'):
            start()


def test_load_checkpoint_takes_mmengines_arguments(tmp_path, trained):
    source, path = trained
    options = {'model__head__num_classes': 9, 'model__backbone__depth': 1}
    runner = Runner.from_cfg(one_epoch(FINETUNE, tmp_path, **options))
    with pytest.raises(FourdetError, match='backbone.depth'):
        runner.load_checkpoint(path)
    returned = runner.load_checkpoint(path, map_location='meta', strict=False)
    assert all(weight.is_meta for weight in returned['state_dict'].values())
    assert_same_weights(runner.model.embedder.state_dict(), source.model.embedder.state_dict())
    assert warned(runner, r'head.logits.bias.*\[6\].*\[9\]')
    runner.load_checkpoint(path, strict=False, revise_keys=[(r'\.0\.', '.9.'), (r'\.1\.', '.0.')])
    ours, theirs = (run.model.backbone.transformer.blocks for run in (runner, source))
    assert torch.equal(ours[0].attention.qkv.weight, theirs[1].attention.qkv.weight)


def test_plugins_under_our_names_are_used(tmp_path, monkeypatch):
    class Loop(EpochBasedTrainLoop):
        pass

    class Saver(mmengine.hooks.CheckpointHook):
        pass

    monkeypatch.setitem(LOOPS.module_dict, 'EpochBasedTrainLoop', Loop)
    monkeypatch.setitem(HOOKS.module_dict, 'CheckpointHook', Saver)
    runner = train(one_epoch(FINETUNE, tmp_path))
    assert type(runner.train_loop) is Loop and warned(runner, 'Saver')
    assert read_checkpoint(tmp_path / 'epoch_1.pth').training.iteration == 4


def test_the_validation_log_holds_no_bookkeeping(trained):
    runner = trained[0]
    hook, before = ValidationHistoryHook(), set(runner.message_hub.runtime_info)
    hook.before_train(runner)
    hook.after_val_epoch(runner, {})
    added = runner.message_hub.runtime_info.keys() - before
    # MMEngine logs every key with one of these prefixes.
    assert added and not any(key.startswith(('train', 'val', 'test')) for key in added)
