import signal

import pytest
import torch
from mmengine.hooks import Hook

from fourdet.apis import init_model
from fourdet.checkpoint import read_contents
from fourdet.engine import Runner
from fourdet.errors import FourdetError
from tests.helpers import FINETUNE, assert_same_weights, quick_config, train

BIAS = 'head.logits.bias'


def config(folder, **options):
    hooks = [dict(type='EMAHook', momentum=0.25)]
    options = {'custom_hooks': hooks, 'optim_wrapper__accumulative_counts': 2, **options}
    return quick_config(FINETUNE, folder, **options)


def biases_used(runner):
    """Collects the head's bias at each forward pass."""
    seen = []
    runner.model.head.logits.register_forward_hook(lambda m, *_: seen.append(m.bias.clone()))
    return seen


@pytest.fixture(scope='module')
def averaged(tmp_path_factory):
    """A finished run, its folder, and the average of a bias over its four optimiser steps."""
    folder = tmp_path_factory.mktemp('ema')
    runner, steps = Runner.from_cfg(config(folder)), []
    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    bias = runner.model.get_parameter(BIAS)
    runner.optim_wrapper.optimizer.register_step_post_hook(lambda *_: steps.append(bias.clone()))
    runner.train()
    shares = torch.tensor([27, 9, 12, 16]) / 64
    return runner, folder, shares @ torch.stack(steps).detach()


def test_inference_tests_and_fine_tuning_get_the_average(averaged, tmp_path):
    runner, folder, average = averaged
    path = str(folder / 'epoch_2.pth')
    assert not torch.allclose(runner.model.get_parameter(BIAS), average)
    torch.testing.assert_close(init_model(path).get_parameter(BIAS), average)
    for other, action in [
        (runner, 'test'),
        (Runner.from_cfg(config(tmp_path / 'a', load_from=path)), 'test'),
        (Runner.from_cfg(config(tmp_path / 'b', load_from=path)), 'train'),
    ]:
        seen = biases_used(other)
        getattr(other, action)()
        torch.testing.assert_close(seen[0], average)


@pytest.mark.parametrize('options', [{}, {'custom_hooks': []}], ids=['with', 'without'])
def test_resuming_continues_from_the_trained_weights(averaged, tmp_path, options):
    runner, folder, _ = averaged
    resumed = train(config(tmp_path, resume=True, load_from=str(folder / 'epoch_1.pth'), **options))
    assert_same_weights(resumed.model.state_dict(), runner.model.state_dict())
    if not options:
        ours, theirs = (read_contents(f / 'epoch_2.pth') for f in (tmp_path, folder))
        for key in ('state_dict', 'ema_state_dict'):
            assert_same_weights(ours[key], theirs[key])


class StopInValidation(Hook):
    def before_val_iter(self, runner, batch_idx, data_batch=None):
        signal.raise_signal(signal.SIGTERM)


def test_a_stop_during_validation_keeps_the_two_apart(averaged, tmp_path):
    cfg = config(tmp_path, train_cfg__val_interval=1, default_hooks__checkpoint__interval=2)
    cfg.update(val_cfg={}, val_dataloader=cfg.test_dataloader, val_evaluator=cfg.test_evaluator)
    runner = Runner.from_cfg(cfg)
    runner.register_hook(StopInValidation())
    with pytest.raises(SystemExit):
        runner.train()
    ours, theirs = (read_contents(folder / 'epoch_1.pth') for folder in (tmp_path, averaged[1]))
    for key in ('state_dict', 'ema_state_dict'):
        assert_same_weights(ours[key], theirs[key])


def test_a_damaged_average_is_refused(averaged, tmp_path):
    stored = read_contents(averaged[1] / 'epoch_1.pth')
    del stored['ema_state_dict'][f'module.{BIAS}']
    torch.save(stored, tmp_path / 'damaged.pth')
    with pytest.raises(FourdetError, match=f'module.{BIAS}'):
        train(config(tmp_path, resume=True, load_from=str(tmp_path / 'damaged.pth')))
