import pytest
import torch

from fourdet.config.recipes import CONFIG_ROOT, shipped_configs
from fourdet.engine import Runner, load_config
from fourdet.errors import FourdetError
from fourdet.registry import MODELS, TRANSFORMS
from tests.helpers import PRETRAIN, ROOT, log_of, small_config, train


@pytest.mark.parametrize('name', shipped_configs())
def test_shipped_config_builds(name):
    cfg = load_config(name)
    with torch.device('meta'):
        assert MODELS.build(cfg.model).channels > 0
    for loader in filter(
        None, map(cfg.get, ('train_dataloader', 'val_dataloader', 'test_dataloader'))
    ):
        assert all(callable(TRANSFORMS.build(step)) for step in loader.dataset.pipeline)
    trained, validated = cfg.train_dataloader.dataset, cfg.get('val_dataloader')
    assert trained.type == 'SimulatedPeople' or trained.split in ('train', 'trainval')
    assert not validated or validated.dataset.split not in ('test', 'all')


def test_recipes_have_their_own_work_directories():
    folders = [load_config(name).work_dir for name in shipped_configs()]
    assert len(set(folders)) == len(folders)


def test_validation_base_combines_with_a_recipe(tmp_path):
    bases = [
        CONFIG_ROOT / 'uni4d/p4t_msr_linear.py',
        CONFIG_ROOT / '_base_/datasets/msr_validation.py',
    ]
    (tmp_path / 'tune.py').write_text(f'_base_ = {list(map(str, bases))}')
    assert load_config(tmp_path / 'tune.py').validation.groups == [2, 5]


def test_published_learning_rates(tmp_path):
    recipe = load_config('uni4d/p4t_msr_pretrain')
    cfg = small_config(PRETRAIN, tmp_path)
    cfg.update({key: recipe[key] for key in ('train_cfg', 'optim_wrapper', 'param_scheduler')})
    runner = Runner.from_cfg(cfg)
    assert runner.train_loop.max_epochs == 200
    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    schedulers, rates = runner.build_param_scheduler(runner.param_schedulers), []
    for _ in range(200):
        rates += runner.optim_wrapper.get_lr()['lr'][:1]
        runner.optim_wrapper.step()
        for scheduler in schedulers:
            scheduler.step()
    assert [rates[0], rates[10], rates[105]] == pytest.approx([1e-6, 3e-4, (3e-4 + 1e-6) / 2])
    assert rates[-1] == pytest.approx(1e-6, rel=0.05)
    for group in runner.optim_wrapper.optimizer.param_groups:
        assert group['weight_decay'] == (0.05 if group['params'][0].ndim > 1 else 0)


@pytest.mark.parametrize(
    ('key', 'meant'),
    [
        ('train_cfg.max_epoch', 'max_epochs'),
        ('modle.mask.ratio', 'model'),
        ('model.backbone.dropuot', 'dropout'),
        ('model.heads.latnet', 'latent'),
        ('model.heads.clip.loss.temprature', 'temperature'),
        ('train_dataloader.batchsize', 'batch_size'),
        ('train_dataloader.dataset.pipeline.1.num_point', 'num_points'),
        ('optim_wrapper.paramwise_cfg.bias_decay', 'bias_decay_mult'),
        ('env_cfg.cudnn_benchmarks', 'cudnn_benchmark'),
    ],
)
def test_mistyped_option(key, meant):
    with pytest.raises(FourdetError, match=f'--cfg-options {key}.* {meant}\\?'):
        load_config(PRETRAIN, {key: 1})


@pytest.mark.parametrize('key', ['custom_hooks.9.momentum', 'custom_hooks.momentum', 'resume.x'])
def test_option_with_no_place(key):
    with pytest.raises(FourdetError, match=f'--cfg-options {key}'):
        load_config(PRETRAIN, {key: 1})


def test_options_may_add_keys_that_parts_accept():
    options = {
        'model.backbone.dropout': 0.1,
        'model.heads.again.type': 'LatentHead',
        'model.heads.latent.loss.weight': 2,
        'train_dataloader.dataset.data_root': 'here',
        'train_dataloader.pin_memory': True,
        'optim_wrapper.accumulative_counts': 2,
        'optim_wrapper.clip_grad.max_norm': 1,
        'optim_wrapper.optimizer.betas': (0.9, 0.95),
        'default_hooks.checkpoint.save_best': 'probe/knn',
        'model.embedder.planes.num_planes': 4,
        'validation.groups': [2],
        'optim_wrapper.paramwise_cfg.bypass_duplicate': True,
        'optim_wrapper.paramwise_cfg.dwconv_decay_mult': 0,
        'optim_wrapper.paramwise_cfg.layer_decay_rate': 0.75,
        'optim_wrapper.clip_grad.error_if_nonfinite': True,
        'efficient_conv_bn_eval': ['embedder'],
        'runner_type': 'Runner',
        'model_wrapper_cfg.static_graph': True,
        'env_cfg.dist_cfg.init_method': 'env://',
        'default_hooks.logger.priority': 'LOW',
        'default_hooks.runtime_info.defer': True,
        'default_hooks.diagnostics': None,
        'train_dataloader.sampler.one_group_epochs': 1,
    }
    cfg = load_config(PRETRAIN, options)
    assert cfg.model.heads.again == {'type': 'LatentHead'}
    assert cfg.optim_wrapper.optimizer.betas == (0.9, 0.95)


def test_another_constructor_reads_keys_of_its_own():
    options = {'optim_wrapper.constructor': 'Mine', 'optim_wrapper.paramwise_cfg.num_layers': 4}
    assert load_config(PRETRAIN, options).optim_wrapper.paramwise_cfg.num_layers == 4


def test_own_parts_train(tmp_path):
    cfg = load_config(ROOT / 'examples/plugin/my_parts_pretrain.py', {'work_dir': str(tmp_path)})
    runner = train(cfg)
    losses = runner.message_hub.get_scalar('train/loss_centroid').data[0]
    assert losses[-1] < losses[0]
    model = runner.model
    parts = [
        runner.train_dataloader.dataset,
        runner.train_dataloader.dataset.pipeline.transforms[-2],
    ]
    parts += [model.mask, model.embedder, model.backbone, model.neck, model.heads['centroid'].loss]
    assert {type(part).__module__ for part in parts} == {'my_parts'}


def test_uni4d_pretrains_a_foreign_backbone(tmp_path):
    runner = Runner.from_cfg(
        small_config(ROOT / 'examples/plugin/my_backbone_pretrain.py', tmp_path)
    )
    before = runner.model.backbone.gru.bias_ih_l0.detach().clone()
    runner.train()
    for backbone in (runner.model.backbone, runner.model.momentum_encoder.backbone):
        assert not torch.equal(backbone.gru.bias_ih_l0, before)
    assert 'loss_geometry' in log_of(runner)


def test_option_fills_a_part_that_is_none():
    options = {'model.mask.ratio': 0.5, 'model.mask.type': 'VideoMask'}
    assert load_config('pptr/pptr-tiny_msr', options).model.mask == dict(
        type='VideoMask', ratio=0.5
    )
