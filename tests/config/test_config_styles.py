"""Pure-Python configs, and configs in another project."""

import sys

import pytest
from mmengine.config import Config

from fourdet.apis import init_model
from fourdet.checkpoint import read_checkpoint
from fourdet.engine import Runner, load_config
from fourdet.engine.hooks import CheckpointHook
from fourdet.errors import FourdetError
from fourdet.registry import HOOKS
from tests.helpers import FINETUNE, quick_config, run

PURE = """
from mmengine.config import read_base
from mmengine.hooks import CheckpointHook
from torch.optim import AdamW

from fourdet.models import Classifier
from fourdet.models.backbones import PSTTransformer
from fourdet.transforms import SamplePoints
from own_hook import Own

with read_base():
    from .base import *

default_scope = None
model.update(type=Classifier)
model.backbone.update(type=PSTTransformer)
optim_wrapper.optimizer.update(type=AdamW)
default_hooks.checkpoint.update(type=CheckpointHook)
test_dataloader.dataset.pipeline[1] = dict(type=SamplePoints, num_points=64)
custom_hooks = [dict(type=Own)]
"""
OWN_HOOK = """
from mmengine.hooks import Hook
from fourdet.registry import HOOKS

@HOOKS.register_module(name='OwnHook')
class Own(Hook):
    pass
"""


@pytest.fixture
def pure(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, 'path', list(sys.path))
    quick_config(FINETUNE, tmp_path / 'run', train_cfg__max_epochs=1).dump(tmp_path / 'base.py')
    (tmp_path / 'own_hook.py').write_text(OWN_HOOK)
    (tmp_path / 'pure.py').write_text(PURE)
    yield tmp_path / 'pure.py'
    sys.modules.pop('own_hook')
    HOOKS.module_dict.pop('OwnHook')


def test_a_pure_python_config_trains_and_stores_registered_names(pure):
    cfg = load_config(pure, {'model.backbone.displacement_std': 0.1})
    runner = Runner.from_cfg(cfg)
    runner.train()
    assert any(isinstance(hook, CheckpointHook) for hook in runner.hooks)
    path = pure.parent / 'run/epoch_1.pth'
    assert read_checkpoint(path).spec.pipeline[1]['type'] == 'SamplePoints'
    assert type(init_model(path).backbone).__name__ == 'PSTTransformer'
    dumped = load_config(pure.parent / 'run/pure.py')
    assert dumped.custom_hooks == [{'type': 'OwnHook'}]
    assert dumped.custom_imports == {'imports': ['own_hook']}


def test_the_runner_takes_mmengines_lazy_config(pure):
    sys.path.append(str(pure.parent))
    assert Runner.from_cfg(Config.fromfile(pure)).cfg.model.backbone.type == 'PSTTransformer'


@pytest.mark.parametrize('load', [load_config, Config.fromfile])
@pytest.mark.parametrize('base', [f'{FINETUNE}.py', FINETUNE, '_base_/default_runtime.py'])
def test_a_shipped_base_from_another_project(tmp_path, load, base):
    (tmp_path / 'mine.py').write_text(f"_base_ = 'fourdet::{base}'\nrandomness = dict(seed=7)")
    cfg = load(tmp_path / 'mine.py')
    assert (cfg.default_scope, cfg.randomness.seed) == ('fourdet', 7)


def test_a_shipped_base_with_imports(tmp_path):
    (tmp_path / 'mine.py').write_text(
        f"_base_ = 'fourdet::{FINETUNE}.py'\n"
        'import numpy as np\nfrom fourdet.models.backbones import GATS\n'
        'model = dict(backbone=dict(type=GATS, depth=int(np.sqrt(9))))'
    )
    cfg = load_config(tmp_path / 'mine.py')
    assert (cfg.model.backbone.type, cfg.model.backbone.depth) == ('GATS', 3) and 'GATS' not in cfg


@pytest.mark.parametrize(
    ('text', 'cause'),
    [
        (f"_base_ = 'fourdet::{FINETUNE}x.py'", rf'{FINETUNE}\b'),
        ('with read_base():\n from fourdet.configs._base_.default_runtime import *', 'fourdet::'),
    ],
)
def test_a_base_that_cannot_be_inherited(tmp_path, text, cause):
    (tmp_path / 'mine.py').write_text(text)
    with pytest.raises(FourdetError, match=cause):
        load_config(tmp_path / 'mine.py')


@pytest.mark.parametrize('command', ['list-configs', '--help', 'train --help'])
def test_listing_imports_no_heavy_library(command):
    code = (
        'import sys; sys.modules.update(dict.fromkeys(["torch", "mmengine", "numba", "scipy"]))\n'
        'from fourdet.cli import main; sys.exit(main(sys.argv[1:]))'
    )
    assert 'train' in run(sys.executable, '-c', code, *command.split())
