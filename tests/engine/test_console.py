"""What a run prints, in a terminal and into a file."""

import errno
import logging
import os
import shlex
import subprocess
import sys

import pytest

from fourdet.cli import main
from fourdet.engine import Runner, console
from fourdet.engine.hooks import PreflightHook
from fourdet.errors import FourdetError
from tests.helpers import (
    FINETUNE,
    PRETRAIN,
    ROOT,
    config_file,
    log_of,
    quick_config,
    small_config,
    train,
)


def next_command(printed):
    return shlex.split(printed[printed.rindex('Next') :].replace('\\\n', ''))[2:]


def test_a_run_prints_a_few_lines_and_a_next_command_that_works(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    config = config_file(FINETUNE, tmp_path, needs_pretrained=False)
    assert main(['train', config, '--cfg-options', 'model.backbone.depth=1']) == 0
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) <= 20 and max(map(len, printed.splitlines())) <= 120
    assert all(word in printed for word in ('(synthetic)', 'loss', 'run/epoch_2.pth'))
    (log,) = tmp_path.glob('run/*/*.log')
    assert 'optim_wrapper' in log.read_text() and 'optim_wrapper' not in printed

    assert main(next_command(printed)) == 0
    printed = capsys.readouterr().out
    assert 'accuracy/top1' in printed and len(printed.splitlines()) <= 12


def test_a_test_names_the_weights_that_it_scores(tmp_path, capsys):
    first = train(quick_config(FINETUNE, tmp_path / 'first', train_cfg__max_epochs=1))
    start = f'{first.work_dir}/epoch_1.pth'
    cfg = quick_config(FINETUNE, tmp_path / 'second', train_cfg__max_epochs=1, load_from=start)
    cfg.test_dataloader.dataset.shots = 1
    runner = train(cfg)
    assert start in capsys.readouterr().out
    runner.test()
    assert start not in capsys.readouterr().out
    runner.load_checkpoint(start)
    runner.test()
    assert start in capsys.readouterr().out


def test_validation_is_shown_beside_the_untrained_model(tmp_path, capsys):
    runner = train(small_config(PRETRAIN, tmp_path, default_hooks__preflight=None))
    score = runner.message_hub.get_scalar('val/probe/knn').current()
    assert f'probe/knn {score:.1f} (untrained' in capsys.readouterr().out


def test_verbose_prints_the_log_and_changes_no_setting(tmp_path, capsys):
    runner = Runner.from_cfg(quick_config(FINETUNE, tmp_path, verbose=True))
    assert 'optim_wrapper' in capsys.readouterr().out and 'verbose' not in runner.cfg


def test_warnings_reach_the_screen_at_any_log_level(tmp_path, capsys):
    runner = train(quick_config(FINETUNE, tmp_path, log_level='WARNING'))
    printed = capsys.readouterr().out
    assert '--load-from' in printed and '--load-from' in log_of(runner) and 'loss' not in printed


def test_a_run_of_days_says_so_first_and_names_a_smaller_recipe(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(PreflightHook, '_try_step', lambda *_: (1e5, 1))
    cfg = small_config(PRETRAIN, tmp_path, train_cfg__max_epochs=1, train_cfg__val_begin=2)
    runner = Runner.from_cfg(cfg)
    object.__setattr__(runner.cfg, '_filename', str(ROOT / 'configs/uni4d/p4t_msr_pretrain.py'))
    runner.train()
    before_the_summary = capsys.readouterr().out.partition('Data')[0]
    assert 'days' in before_the_summary and 'uni4d/p4t-tiny_msr_pretrain' in before_the_summary


def test_progress_lines_grow_rarer_without_a_terminal(monkeypatch, capsys):
    clock = iter(range(10**6))
    monkeypatch.setattr(console.time, 'monotonic', lambda: next(clock))
    meter = console.Meter(3600)
    for step in range(1, 3601):
        meter.update(step, f'step {step}')
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith('step 1 ') and 8 <= len(lines) <= 15


def test_a_terminal_gets_a_bar_and_its_cursor_back(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv('TERM', 'xterm')
    monkeypatch.setattr(sys.stdout, 'isatty', lambda: True)
    with pytest.raises(FourdetError):
        train(quick_config(FINETUNE, tmp_path, optim_wrapper__optimizer__lr=1e30))
    printed = capsys.readouterr().out
    assert '━' in printed and printed.rindex('\x1b[?25h') > printed.rindex('\x1b[?25l')


def test_a_full_disk_under_the_log_file_stops_the_run(tmp_path, monkeypatch, capsys):
    def no_room():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    runner = Runner.from_cfg(quick_config(FINETUNE, tmp_path))
    (file,) = [each for each in runner.logger.handlers if isinstance(each, logging.FileHandler)]
    monkeypatch.setattr(file, 'flush', no_room)
    with pytest.raises(FourdetError, match=str(tmp_path)):
        runner.train()
    assert 'Traceback' not in capsys.readouterr().err


@pytest.mark.skipif(not os.path.exists('/dev/full'), reason='needs a device that is always full')
def test_a_full_disk_under_the_output_is_an_error():
    with open('/dev/full', 'w') as full:
        command = [sys.executable, '-m', 'fourdet', 'list-configs']
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1


def test_the_main_command_without_data_names_the_download(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(['train', str(ROOT / 'configs/uni4d/p4t_msr_pretrain.py')]) == 1
    printed = ''.join(capsys.readouterr())
    assert 'fourdet download' in printed and len(printed.splitlines()) <= 12


def test_the_script_without_an_environment_says_how_to_make_one():
    command = [sys.executable, '-S', '-E', ROOT / 'tools/train.py', 'any.py']
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and 'Traceback' not in done.stderr
    assert 'tools/environment.sh' in done.stderr
