"""Training on simulated people, and the other commands that take such a recipe."""

import signal

import pytest
from mmengine.config import Config

from fourdet.cli import main
from fourdet.datasets import SimulatedPeople
from fourdet.engine import Runner, load_config
from tests.engine.test_interruptions import SignalAt, linux_only, stopped
from tests.helpers import assert_same_weights, train

RECIPE = 'people/people_simulated_pretrain'


def small(work_dir, recipe=RECIPE):
    """The recipe, cut to 2 epochs of 3 steps and to small clips."""
    cfg = load_config(recipe)
    for loader in filter(None, (cfg.get(f'{key}_dataloader') for key in ('train', 'val', 'test'))):
        loader.update(batch_size=4, num_workers=0)
        loader.dataset.pipeline[0].update(num_frames=4, num_clips=1)
        loader.dataset.pipeline[1].num_points = 64
        if loader.dataset.type == 'SimulatedActions':
            loader.dataset.update(actions=2, takes=1)
        else:
            loader.dataset.update(actions=2, performances=2)
    cfg.train_dataloader.sampler.steps_per_epoch = 3
    cfg.work_dir, cfg.train_cfg.max_epochs = str(work_dir), 2
    cfg.default_hooks.preflight = None
    return cfg


@pytest.fixture(scope='module', autouse=True)
def small_profile():
    """Simulating videos for the data profile would take longer than these runs do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('fourdet.datasets.simulated._MOST_SAMPLED_VIDEOS', 16)
        yield


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp('simulated')
    Config(small(folder / 'run').to_dict()).dump(str(folder / 'small.py'))
    return folder


@pytest.fixture(scope='module')
def uninterrupted(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('mmengine.device.utils.DEVICE', 'cpu')
        return train(small(folder / 'run'))


@linux_only
def test_a_run_that_is_stopped_within_an_epoch_resumes_exactly(uninterrupted, tmp_path, capsys):
    stopped(small(tmp_path), SignalAt(5, signal.SIGTERM))
    cfg = small(tmp_path)
    cfg.resume = True
    assert_same_weights(train(cfg).model.state_dict(), uninterrupted.model.state_dict())
    printed = capsys.readouterr().out
    assert f'{SimulatedPeople.description}\n' in printed
    assert '(untrained' in printed


def test_validation_groups_are_those_of_the_scored_dataset(tmp_path):
    cfg = small(tmp_path)
    cfg.validation = {'groups': [5, 6]}
    runner = Runner.from_cfg(cfg)
    assert runner.train_dataloader.dataset.name == 'SimulatedPeople'
    assert runner.test_dataloader.dataset.split == 'train'


@pytest.mark.parametrize(
    ('command', 'printed'),
    [
        ('verify-dataset small.py', '32 of 32'),
        ('prepare small.py --workers 1 --data-root .', 'nothing to cache'),
        ('flops small.py', '4 frames'),
        pytest.param(
            'benchmark step small.py --batch-size 2 --repeats 1', 'float32', marks=pytest.mark.slow
        ),
        ('test small.py run', 'probe/linear'),
        ('plot attention small.py run', 'attention.png'),
    ],
)
def test_command(command, printed, folder, uninterrupted, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(command.split()) == 0
    assert printed in capsys.readouterr().out


def test_browse_draws_the_family_of_any_number(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    pages = []
    for video in ('7', '7', '100000'):
        assert main(['browse', 'small.py', '--video', video, '--out', 'a.html']) == 0
        pages.append((folder / 'a.html').read_text('utf-8'))
    assert pages[0] == pages[1] != pages[2]
    assert all(text in pages[0] for text in ('synthetic data', 'true joint', 'another performance'))
    assert main(['browse', 'small.py', '--video', 'wave']) == 1
    assert 'wave' in capsys.readouterr().err


def test_the_quick_starts_encoder_carries_over(tmp_path):
    recipe = 'demo/factorized-tiny_simulated_'
    pretrained = train(small(tmp_path / 'pre', f'{recipe}pretrain')).model
    cfg = small(tmp_path / 'fine', f'{recipe}finetune')
    cfg.load_from, cfg.optim_wrapper.optimizer.lr = str(tmp_path / 'pre/epoch_2.pth'), 0
    cfg.param_scheduler = None
    runner = train(cfg)
    assert_same_weights(runner.model.backbone.state_dict(), pretrained.backbone.state_dict())
    assert runner.test()['accuracy/videos'] == 8
