"""Runs that are killed, told to stop, moved or changed, and then go on."""

import copy
import os
import shutil
import signal
import subprocess
import sys

import pytest
from mmengine.hooks import Hook

from fourdet.checkpoint import read_checkpoint
from fourdet.cli import main
from fourdet.engine import Runner
from fourdet.engine.runner import NOTHING_TO_RESUME
from tests.helpers import (
    FINETUNE,
    PRETRAIN,
    ROOT,
    assert_same_weights,
    config_file,
    log_of,
    quick_config,
    run,
    small_config,
    train,
    warned,
)

linux_only = pytest.mark.skipif(sys.platform != 'linux', reason='needs Linux signals and locks')


class SignalAt(Hook):
    """Sends this process signals during an iteration, or during the validation after it."""

    def __init__(self, iteration, *numbers, mode='train'):
        self.moment, self.numbers = (iteration, mode), numbers

    def _before_iter(self, runner, batch_idx, data_batch=None, mode='train'):
        if (runner.iter + (mode == 'train'), mode) == self.moment:
            for number in self.numbers:
                signal.raise_signal(number)


def stopped(cfg, hook):
    runner = Runner.from_cfg(cfg)
    runner.register_hook(hook)
    handlers = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)]
    with pytest.raises(SystemExit) as stop:
        runner.train()
    assert stop.value.code == 128 + hook.numbers[0]
    assert [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)] == handlers
    return runner


def names(folder):
    return sorted(path.name for path in folder.glob('*.pth'))


@pytest.fixture(scope='module')
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp('finished')
    assert main(['train', config_file(FINETUNE, folder)]) == 0
    return folder


@pytest.fixture
def old_run(finished, tmp_path):
    """The command that trains in a copy of a finished run's directory, ``tmp_path / 'run'``."""
    shutil.copytree(finished / 'run', tmp_path / 'run')
    return ['train', str(finished / 'config.py'), '--work-dir', str(tmp_path / 'run')]


@linux_only
@pytest.mark.slow
def test_kill_campaign():
    options = ['--setups', 'everything', '--kills', 3, '--signals', 'SIGTERM', '--seed', 0]
    output = run(ROOT / 'tools/kill_campaign.py', *options)
    assert 'Survived 3 kills' in output
    assert "{'SIGTERM': 1, 'cache': 1, 'checkpoint': 1, 'step': 1}" in output


BY_EPOCH = [{'type': 'MultiStepLR', 'milestones': [1]}]
BY_ITERATION = {
    'train_cfg': {'_delete_': True, 'by_epoch': False, 'max_iters': 4},
    'param_scheduler': [{'type': 'OneCycleLR', 'eta_max': 0.01, 'by_epoch': False}],
    'default_hooks__checkpoint__by_epoch': False,
    'default_hooks__checkpoint__interval': 100,
}


@pytest.mark.parametrize(
    ('number', 'iteration', 'options', 'saved'),
    [
        (signal.SIGINT, 5, {'optim_wrapper__accumulative_counts': 2}, 'epoch_1_iter_6.pth'),
        (signal.SIGTERM, 4, {'param_scheduler': BY_EPOCH}, 'epoch_1.pth'),
        (
            signal.SIGTERM,
            2,
            {'default_hooks__checkpoint__save_optimizer': False, 'randomness__seed': 3},
            'epoch_0_iter_2.pth',
        ),
        (signal.SIGTERM, 3, BY_ITERATION, 'iter_3.pth'),
    ],
    ids=['within a step', 'last of an epoch', 'weights only', 'by iteration'],
)
def test_signal_saves_and_a_moved_run_goes_on(tmp_path, number, iteration, options, saved):
    def config(folder, **more):
        return quick_config(PRETRAIN, tmp_path / folder, **copy.deepcopy(options), **more)

    first = stopped(config('a'), SignalAt(iteration, number))
    assert str(tmp_path / 'a' / saved) in log_of(first) and '--resume' in log_of(first)
    (tmp_path / 'a').rename(tmp_path / 'b')
    resumed, unbroken = train(config('b', resume=True)), train(config('c'))
    assert_same_weights(resumed.model.state_dict(), unbroken.model.state_dict())
    steps = [len(r.message_hub.get_scalar('train/loss').data[0]) for r in (first, resumed)]
    assert sum(steps) == unbroken.iter
    assert not warned(
        resumed, 'optim_wrapper|param_scheduler|dataloader|model\\.|schedule|metainfo'
    )


def test_validation_that_was_cut_short_is_made_up(tmp_path):
    cfg = small_config(PRETRAIN, tmp_path, default_hooks__checkpoint__save_best='probe/knn')
    cfg.train_cfg.max_epochs = 1
    cfg.custom_hooks = [hook for hook in cfg.custom_hooks if hook.type != 'ValidateFirstHook']
    assert 'probe/knn: ' not in log_of(stopped(cfg, SignalAt(4, signal.SIGTERM, mode='val')))
    cfg.resume = True
    assert 'probe/knn: ' in log_of(train(cfg))
    assert names(tmp_path) == ['best_probe_knn_epoch_1.pth', 'epoch_1.pth']


def test_second_ctrl_c_stops_at_once(tmp_path):
    runner = Runner.from_cfg(quick_config(FINETUNE, tmp_path))
    runner.register_hook(SignalAt(1, signal.SIGINT, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        runner.train()
    assert names(tmp_path) == []


def test_checkpoint_by_iteration_waits_for_the_optimiser_step(tmp_path):
    cfg = quick_config(FINETUNE, tmp_path, optim_wrapper__accumulative_counts=2)
    cfg.default_hooks.checkpoint.update(by_epoch=False, interval=3, max_keep_ckpts=-1)
    weights = train(cfg).model.state_dict()
    assert names(tmp_path) == ['iter_4.pth', 'iter_6.pth', 'iter_8.pth']
    cfg.update(resume=True, load_from=str(tmp_path / 'iter_4.pth'))
    assert_same_weights(train(cfg).model.state_dict(), weights)


def test_resume_before_the_first_checkpoint_starts_from_the_same_weights(tmp_path, finished):
    start = str(finished / 'run/epoch_2.pth')
    runner = Runner.from_cfg(quick_config(FINETUNE, tmp_path, load_from=start))
    runner.register_hook(SignalAt(2, signal.SIGINT, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        runner.train()
    log = log_of(train(quick_config(FINETUNE, tmp_path, resume=True)))
    assert NOTHING_TO_RESUME in log and f'Loaded from {start}' in log


def test_one_command_starts_and_resumes(tmp_path, finished, capsys):
    shutil.copy(finished / 'run/epoch_2.pth', tmp_path / 'start.pth')
    config = config_file(FINETUNE, tmp_path, train_cfg__max_epochs=1)
    command = ['train', config, '--resume', '--load-from', str(tmp_path / 'start.pth')]
    assert main(command) == 0 and 'start.pth' in capsys.readouterr().out
    (tmp_path / 'start.pth').unlink()
    assert main(command) == 0 and 'step 4 of' in ' '.join(capsys.readouterr().out.split())


def test_resume_needs_no_file_that_a_part_started_from(tmp_path, finished):
    gone = {'type': 'Pretrained', 'checkpoint': str(tmp_path / 'gone.pth'), 'prefix': 'backbone'}
    cfg = quick_config(FINETUNE, tmp_path, model__backbone__init_cfg=gone, resume=True)
    cfg.load_from = str(finished / 'run/epoch_1.pth')
    assert train(cfg).iter == 8


def test_changed_config_is_reported_and_keeps_the_place(tmp_path):
    stopped(quick_config(FINETUNE, tmp_path), SignalAt(2, signal.SIGTERM))
    cfg = quick_config(FINETUNE, tmp_path, resume=True, train_dataloader__batch_size=2)
    cfg.train_dataloader.dataset.pipeline[1].num_points = 32
    cfg.optim_wrapper.optimizer = {'type': 'SGD', 'lr': 0.01, 'weight_decay': 0.1}
    runner = train(cfg)
    assert warned(runner, 'train_dataloader.dataset.pipeline.1.num_points.*64.*32')
    assert warned(runner, 'optim_wrapper.optimizer.type.*MuonAdamW.*SGD')
    assert warned(runner, 'epoch.*4.*9') and 'epoch: 0, iter: 4' in log_of(runner)


def test_new_run_overwrites_only_when_asked(tmp_path, old_run, finished, capsys):
    folder = tmp_path / 'run'
    (folder / 'mine.pth').touch()
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    shorter = [*old_run, '--cfg-options', 'train_cfg.max_epochs=1']
    for options, message in [
        ([], 'epoch_2.pth'),
        (['--resume', str(finished / 'run/epoch_1.pth')], 'epoch_2.pth'),
        (['--overwrite', '--load-from', str(folder / 'epoch_2.pth')], str(folder / 'epoch_2.pth')),
        (['model.head.num_classes=2', '--overwrite'], 'num_classes=2'),
    ]:
        assert main([*shorter, *options]) == 1 and message in capsys.readouterr().err
        assert {path: path.read_bytes() for path in before} == before
    assert main([*shorter, '--overwrite']) == 0
    assert names(folder) == ['epoch_1.pth', 'mine.pth']
    assert 'max_epochs=1' in (folder / 'config.py').read_text()


@linux_only
def test_two_runs_cannot_share_a_work_directory(tmp_path, old_run, capsys):
    script = 'import fcntl, sys; f = open(sys.argv[1], "a"); fcntl.lockf(f, fcntl.LOCK_EX)\n'
    command = [sys.executable, '-c', script + 'print(flush=True); sys.stdin.read()']
    pipes = {'stdin': subprocess.PIPE, 'stdout': subprocess.PIPE}
    with subprocess.Popen([*command, tmp_path / 'run/.lock'], **pipes) as other:
        other.stdout.readline()
        assert main([*old_run, '--resume']) == 1
    assert str(tmp_path / 'run') in capsys.readouterr().err


@pytest.mark.parametrize('damage', ['cut', 'one bit', 'gone'])
def test_damaged_newest_checkpoint_offers_the_one_before(tmp_path, old_run, capsys, damage):
    newest = tmp_path / 'run/epoch_2.pth'
    content = bytearray(newest.read_bytes())
    weights = read_checkpoint(newest).weights['head.logits.weight']
    content[content.index(weights.numpy().tobytes())] ^= damage == 'one bit'
    newest.write_bytes(content[:-100] if damage == 'cut' else content)
    if damage == 'gone':
        newest.unlink()
    assert main([*old_run, '--resume']) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert str(newest) in error and error.endswith(f'--resume {tmp_path / "run/epoch_1.pth"}')


@pytest.mark.parametrize('pointer', [None, b'', b'\0\0\0'])
def test_lost_pointer(tmp_path, old_run, capsys, pointer):
    path = tmp_path / 'run/last_checkpoint'
    path.unlink() if pointer is None else path.write_bytes(pointer)
    assert main([*old_run, '--resume']) == 0 and 'step 8 of' in capsys.readouterr().out


def test_checkpoints_in_another_folder_under_other_names(tmp_path):
    cfg = quick_config(FINETUNE, tmp_path / 'run')
    cfg.default_hooks.checkpoint.update(out_dir=str(tmp_path / 'out'), filename_tmpl='e{:03d}.pth')
    stopped(cfg, SignalAt(6, signal.SIGTERM))
    cfg.resume = True
    assert 'resumed epoch: 1, iter: 6' in log_of(train(cfg))
    assert names(tmp_path / 'out/run') == ['e001_iter_6.pth', 'e002.pth']
    assert os.path.exists((tmp_path / 'run/last_checkpoint').read_text())
