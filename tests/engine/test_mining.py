"""Mined false alarms, on synthetic radar frames."""

import re

import pytest
import torch

from fourdet.engine import Runner
from fourdet.engine.hooks import FalseAlarmMiningHook
from fourdet.errors import FourdetError
from fourdet.models import Classifier
from tests.helpers import assert_same_weights, log_of, train
from tests.scaffold.test_always_on import BY_PERSON, init, record_takes

FIRES = 'no action: idle/day_P1.csv[52:64]'


@pytest.fixture(autouse=True)
def takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record_takes()


def short_config(work_dir, *flags):
    cfg = init(*BY_PERSON, *flags)
    cfg.work_dir, cfg.val_cfg, cfg.val_dataloader, cfg.val_evaluator = work_dir, None, None, None
    cfg.custom_hooks = [dict(type='FalseAlarmMiningHook', begin=1, interval=5, share=0.5)]
    cfg.train_cfg.max_epochs, cfg.train_dataloader.sampler.steps_per_epoch = 4, 1
    cfg.default_hooks.checkpoint.max_keep_ckpts = -1
    cfg.default_hooks.familiar_actions = None  # It predicts for clips that have no label.
    return cfg


@pytest.mark.slow
def test_what_fires_fills_its_share_of_later_batches_also_after_resuming(monkeypatch):
    def predict(model, clip, samples):
        for sample in samples:  # Videos of actions get high scores too, but are not false alarms.
            is_idle = sample.gt_label == 2 and sample.video != FIRES
            sample.pred_score = torch.tensor([0.1, 0.1, 0.8] if is_idle else [0.3, 0.3, 0.4])
        return samples

    def noting_loss(model, clip, samples):
        batches.append([sample.video for sample in samples])
        return loss(model, clip, samples)

    batches, loss = [], Classifier.loss
    monkeypatch.setattr(Classifier, 'predict', predict)
    monkeypatch.setattr(Classifier, 'loss', noting_loss)
    cfg = short_config('run', '--negatives', 'idle')
    whole = train(cfg.copy())
    assert [names[:8] == [FIRES] * 8 for names in batches[-4:]] == [False, True, True, True]
    assert re.search(r'\b1 of \d+ negatives', log_of(whole))
    cfg.work_dir, cfg.load_from, cfg.resume = 'again', 'run/epoch_2.pth', True
    assert_same_weights(train(cfg).model.state_dict(), whole.model.state_dict())


def test_mistakes_are_named():
    with pytest.raises(FourdetError, match="'no action'"):
        Runner.from_cfg(short_config('run')).train()
    with pytest.raises(FourdetError, match='share'):
        FalseAlarmMiningHook(1, 1, share=1)
