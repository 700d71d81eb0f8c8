import pytest
import torch
from torch import nn

from fourdet.checkpoint import read_checkpoint
from fourdet.cli import build_parser
from fourdet.cli.common import config_from
from fourdet.engine import AmpOptimWrapper, Runner
from fourdet.engine.optim import precision
from fourdet.errors import FourdetError
from tests.helpers import FINETUNE, assert_same_weights, quick_config, small_config, train


@pytest.mark.parametrize(
    ('device', 'has_bf16', 'wanted', 'chosen'),
    [
        ('cuda', True, 'auto', torch.bfloat16),
        ('cuda', False, 'auto', torch.float16),
        ('cuda', True, None, torch.float16),
        ('cuda', False, torch.bfloat16, torch.float32),
        ('cpu', True, None, torch.bfloat16),
        ('cpu', False, 'auto', torch.float32),
    ],
)
def test_choice_of_dtype(monkeypatch, device, has_bf16, wanted, chosen):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', device)
    monkeypatch.setattr(precision, 'has_bf16', lambda _: has_bf16)
    assert precision.choose_dtype(wanted) == chosen


def dtypes_of_training(cfg):
    runner, dtypes = Runner.from_cfg(cfg), set()
    runner.model.head.logits.register_forward_hook(lambda *io: dtypes.add(io[-1].dtype))
    runner.train()
    return dtypes


@pytest.mark.parametrize('has_bf16', [True, False])
def test_training_is_in_bf16_where_the_device_has_it(tmp_path, monkeypatch, has_bf16):
    monkeypatch.setattr(precision, 'has_bf16', lambda _: has_bf16)
    cfg = quick_config(FINETUNE, tmp_path, train_cfg__max_epochs=1)
    del cfg.optim_wrapper['type']
    assert dtypes_of_training(cfg) == {torch.bfloat16 if has_bf16 else torch.float32}


def test_a_run_that_began_in_float32_stays_in_it(tmp_path, monkeypatch):
    for epochs in (1, 2, 3):
        monkeypatch.setattr(precision, 'has_bf16', lambda _, later=epochs > 1: later)
        cfg = quick_config(FINETUNE, tmp_path, train_cfg__max_epochs=epochs, resume=True)
        del cfg.optim_wrapper['type']
        assert dtypes_of_training(cfg) == {torch.float32}


def test_a_part_that_needs_float32_still_trains(tmp_path, monkeypatch):
    monkeypatch.setattr(precision, 'has_bf16', lambda _: True)
    cfg = small_config(FINETUNE, tmp_path, train_cfg__max_epochs=1)
    del cfg.optim_wrapper['type']
    runner, seen = Runner.from_cfg(cfg), []
    runner.model.head.logits.register_forward_hook(lambda *io: seen.append(io[-1].detach().numpy()))
    runner.train()
    assert runner.iter == 4 and len(seen) >= 4


def test_no_amp_flag():
    cfg = config_from(build_parser().parse_args(['train', FINETUNE, '--no-amp']))
    assert cfg.optim_wrapper.type == 'OptimWrapper'


def test_amp_flag():
    def wrapper(*options):
        arguments = ['train', FINETUNE, '--amp', '--cfg-options', *options]
        return config_from(build_parser().parse_args(arguments)).optim_wrapper

    assert wrapper('optim_wrapper.type=OptimWrapper').dtype == 'auto'
    kept = wrapper('optim_wrapper.type=AmpOptimWrapper', 'optim_wrapper.dtype=float16')
    assert (kept.type, kept.dtype) == ('AmpOptimWrapper', 'float16')
    with pytest.raises(FourdetError, match='--amp'):
        wrapper('optim_wrapper.type=ApexOptimWrapper')


def test_fp16_skips_steps_that_overflow_and_resumes_exactly(tmp_path):
    def config(folder, **options):
        scale = dict(init_scale=2.0**40, backoff_factor=2.0**-16, growth_interval=3)
        amp = dict(type='AmpOptimWrapper', dtype='float16', loss_scale=scale)
        small = {'model__backbone__depth': 1, 'model__embedder__spatial_stride': 32}
        return quick_config(
            FINETUNE, tmp_path / folder, **{'optim_wrapper': amp, **small, **options}
        )

    runner, dtypes = Runner.from_cfg(config('a')), set()
    runner.model.head.logits.register_forward_hook(lambda *io: dtypes.add(io[-1].dtype))
    runner.train()
    path = tmp_path / 'a/epoch_1.pth'
    state = read_checkpoint(path).training.optimizer
    assert dtypes == {torch.float16}
    assert state['loss_scaler']['scale'] == 2**8 and state['state'][0]['step'] == 2
    resumed = train(config('b', resume=True, load_from=str(path)))
    assert_same_weights(resumed.model.state_dict(), runner.model.state_dict())
    assert resumed.optim_wrapper.loss_scaler.get_scale() == 2**10


def test_fused_sgd_survives_a_skipped_first_step(monkeypatch):
    monkeypatch.setattr(torch, 'empty_like', lambda like: torch.full_like(like, torch.nan))
    weight = nn.Parameter(torch.ones(4))
    optimizer = torch.optim.SGD([weight], lr=0.5, momentum=0.9, fused=True)
    wrapper = AmpOptimWrapper(optimizer=optimizer, dtype='float16')
    for slope in (torch.inf, 1.0):
        wrapper.update_params(slope * weight.sum())
    assert weight.tolist() == [0.5] * 4
