"""A resume changes no decision that depends on past scores: stopping, the best file, the rate."""

import math
import shutil

import pytest
import torch
from mmengine.hooks import EarlyStoppingHook, Hook

from fourdet.checkpoint import read_contents
from fourdet.engine import Runner
from fourdet.errors import FourdetError
from tests.helpers import FINETUNE, assert_same_weights, quick_config, warned


class Scripted(Hook):
    """Reports the given score after each step, and its negative as another metric."""

    priority = 'HIGH'

    def __init__(self, scores):
        self.scores = scores

    def after_val_epoch(self, runner, metrics):
        score = self.scores[runner.iter - 1]
        metrics.update(score=score, negative=-score)


def config(folder, steps, by_epoch=True, **options):
    """A run with one small step in each epoch, which is saved and validated after every step."""
    cfg = quick_config(FINETUNE, folder, model__backbone__depth=1)
    cfg.train_dataloader.update(batch_size=2, sampler={'steps_per_epoch': 1 if by_epoch else 9})
    cfg.test_dataloader.dataset.update(groups=[9], shots=1)
    cfg.update(val_cfg={}, val_dataloader=cfg.test_dataloader, val_evaluator=cfg.test_evaluator)
    length = {'max_epochs' if by_epoch else 'max_iters': steps}
    cfg.train_cfg = {'by_epoch': by_epoch, 'val_interval': 1, **length}
    cfg.param_scheduler = None
    cfg.default_hooks.checkpoint.update(by_epoch=by_epoch, max_keep_ckpts=-1)
    cfg.merge_from_dict({key.replace('__', '.'): value for key, value in options.items()})
    return cfg


def run(folder, scores, resume=None, **options):
    start = {'resume': True, 'load_from': str(resume)} if resume else {}
    runner = Runner.from_cfg(config(folder, len(scores), **start, **options))
    runner.register_hook(Scripted(scores))
    runner.train()
    return runner


def stopping(**settings):
    return {'type': 'EarlyStoppingHook', 'monitor': 'score', 'rule': 'greater', **settings}


def best(metric, rule='greater'):
    return {'default_hooks__checkpoint__save_best': metric, 'default_hooks__checkpoint__rule': rule}


def best_files(folder):
    return sorted(path.name for path in folder.glob('best_*'))


class OwnStopping(EarlyStoppingHook):
    pass


FALLING = [5, 4, 3, 2, 1, 0]
RISING = [1, 1.2, 1.4, 1.6, 1.8, 2]


@pytest.mark.parametrize(
    ('scores', 'hooks', 'options', 'last'),
    [
        (FALLING, [stopping(patience=3)], {}, 4),
        (RISING, [stopping(rule='less', patience=3)], {}, 4),
        # A new best score makes the checkpoint hook save again, after the validation.
        (RISING, [stopping(min_delta=1, patience=3, priority='LOWEST')], best('score'), 4),
        (RISING, [stopping(stopping_threshold=1.5)], best('score'), 4),
        ([5, 4, 3, math.nan, 1], [stopping()], {}, 4),
        (
            FALLING,
            [stopping(monitor='negative', patience=1), stopping(type=OwnStopping, patience=3)],
            {},
            4,
        ),
        (
            FALLING,
            [stopping(type='mmengine.EarlyStoppingHook', patience=3)],
            {'by_epoch': False},
            4,
        ),
    ],
    ids=['greater', 'less', 'min_delta', 'threshold', 'not finite', 'two hooks', 'by iteration'],
)
def test_early_stopping_ends_at_the_same_step(tmp_path, scores, hooks, options, last):
    options = {'custom_hooks': hooks, **options}
    unbroken = run(tmp_path / 'unbroken', scores, **options)
    assert unbroken.iter == last
    for step in (last - 1, last):  # The second checkpoint is that of a run that has stopped.
        (saved,) = (tmp_path / 'unbroken').glob(f'[ei]*_{step}.pth')
        resumed = run(tmp_path / str(step), scores, saved, **options)
        assert resumed.iter == last
        assert_same_weights(resumed.model.state_dict(), unbroken.model.state_dict())


@pytest.fixture(scope='module')
def stopped(tmp_path_factory):
    """The only checkpoint of a run that stopped early, which was saved after the stop."""
    folder = tmp_path_factory.mktemp('stopped')
    run(folder, FALLING, custom_hooks=[stopping(patience=2)], default_hooks__checkpoint__interval=9)
    return folder / 'epoch_3.pth'


@pytest.mark.parametrize(
    ('settings', 'last'),
    [({'patience': 2}, 3), ({'patience': 4}, 5), ({'rule': 'less', 'patience': 2}, 6)],
)
def test_a_stopped_run_goes_on_only_as_far_as_new_settings_allow(stopped, tmp_path, settings, last):
    assert run(tmp_path, FALLING, stopped, custom_hooks=[stopping(**settings)]).iter == last


def test_another_batch_size_counts_no_validation_twice(stopped, tmp_path):
    options = {'custom_hooks': [stopping(patience=3)]}
    options['train_dataloader__sampler__steps_per_epoch'] = 2
    cfg = config(tmp_path, 6, resume=True, load_from=str(stopped), **options)
    runner = Runner.from_cfg(cfg)
    runner.register_hook(Scripted([0] * 12))
    runner.train()
    assert runner.epoch == 4


def test_a_damaged_history_is_refused(stopped, tmp_path):
    contents = read_contents(stopped)
    contents['message_hub']['runtime_info']['past_validations'][0]['scores'] = 5
    torch.save(contents, tmp_path / 'damaged.pth')
    with pytest.raises(FourdetError, match='damaged.pth.*message_hub'):
        run(tmp_path / 'run', FALLING, tmp_path / 'damaged.pth')


def test_testing_with_early_stopping_needs_no_training_data(stopped, tmp_path):
    cfg = config(tmp_path, 1, custom_hooks=[stopping()], load_from=str(stopped))
    cfg.train_dataloader.dataset.split = 'missing'
    runner = Runner.from_cfg(cfg)
    assert runner.test()['accuracy/videos'] == runner.val()['accuracy/videos'] == 6


@pytest.mark.parametrize('by_epoch', [True, False])
def test_the_best_score_of_the_resumed_step_is_not_lost(tmp_path, by_epoch):
    scores, unit = [1, 3, 2], 'epoch' if by_epoch else 'iter'
    run(tmp_path / 'a', scores[:2], by_epoch=by_epoch)  # Saved before the step's validation.
    run(tmp_path / 'b', scores, tmp_path / f'a/{unit}_2.pth', by_epoch=by_epoch, **best('score'))
    assert best_files(tmp_path / 'b') == [f'best_score_{unit}_2.pth']


def test_the_best_score_is_kept_unless_the_metric_changes(tmp_path):
    run(tmp_path / 'a', [3], **best('score'))
    shutil.copytree(tmp_path / 'a', tmp_path / 'b')
    run(tmp_path / 'a', [3, 2], tmp_path / 'a/epoch_1.pth', **best('score'))
    assert best_files(tmp_path / 'a') == ['best_score_epoch_1.pth']
    run(tmp_path / 'b', [3, 2], tmp_path / 'b/epoch_1.pth', **best('negative'))
    assert best_files(tmp_path / 'b') == ['best_negative_epoch_2.pth', 'best_score_epoch_1.pth']
    elsewhere = run(tmp_path / 'c', [3, 2], tmp_path / 'a/epoch_1.pth', **best('score'))
    assert warned(elsewhere, 'best_score_epoch_1.pth')


def test_a_rate_that_was_lowered_on_a_plateau_stays_lowered(tmp_path):
    plateau = {'type': 'ReduceOnPlateauLR', 'monitor': 'score', 'rule': 'greater', 'patience': 1}
    options = {'param_scheduler': [{**plateau, 'end': 9}], 'optim_wrapper__optimizer__lr': 0.01}
    unbroken = run(tmp_path / 'a', FALLING[:5], **options)
    same = run(tmp_path / 'b', FALLING[:5], tmp_path / 'a/epoch_4.pth', **options)
    longer = run(tmp_path / 'c', FALLING, tmp_path / 'a/epoch_4.pth', **options)
    for runner in (unbroken, same, longer):  # The third and the fifth score each lower it.
        assert runner.optim_wrapper.get_lr()['lr'][0] == pytest.approx(1e-4)
