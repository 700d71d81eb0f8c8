"""Kills training at random moments, resumes it, and compares its weights with an unbroken run's.

Exits with 1 unless every resume works and all weights are equal bit for bit. It needs no data,
runs on the CPU, and signals only the processes that it starts. Linux only.
"""

import argparse
import builtins
import multiprocessing
import os
import random
import re
import signal
import socket
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO, Any

os.environ.update(CUDA_VISIBLE_DEVICES='-1', OMP_NUM_THREADS='1', MKL_NUM_THREADS='1')
sys.path[0] = str(Path(__file__).resolve().parents[1])

PATIENCE_SECONDS = 300
HELD = 'Held within a write'
STEP = 'Epoch(train)'
# For kills during a write: the pattern of the file's name, and the last write that may be chosen.
WRITES = {'cache': (r'\.npy', 6), 'checkpoint': (r'\.pth', 2), 'pointer': ('last_checkpoint', 2)}
KILLS = ('checkpoint', 'step', 'pointer', 'step', 'checkpoint', 'start-up')
POLITE = {'SIGTERM': signal.SIGTERM, 'SIGINT': signal.SIGINT}


@dataclass(frozen=True)
class Setup:
    processes: int
    workers: int
    accumulation: int


SETUPS = {
    'plain': Setup(1, 0, 1),
    'workers': Setup(1, 2, 1),
    'accumulation': Setup(1, 0, 2),
    'two-processes': Setup(2, 0, 1),
    'everything': Setup(2, 1, 2),
}


class Failure(Exception):
    """Training did not survive an interruption as it should."""


class HalfWriter:
    """A file that takes half of what is written, and then waits to be killed."""

    def __init__(self, file: IO[Any]) -> None:
        self.file = file

    def __enter__(self) -> 'HalfWriter':
        return self

    def __exit__(self, *_: Any) -> None:
        self.file.close()

    def write(self, data: Any) -> None:
        self.file.write(data[: len(data) // 2])
        self.file.flush()
        print(f'{HELD}: {self.file.name}', flush=True)
        time.sleep(PATIENCE_SECONDS)
        os._exit(1)


def hold_write(pattern: str, number: int) -> None:
    """Make this process hang halfway through its ``number``-th write to a file of such a name."""
    real_open, writes = builtins.open, count(1)

    def holding_open(path: Any, mode: str = 'r', *args: Any, **kwargs: Any) -> Any:
        file = real_open(path, mode, *args, **kwargs)
        chosen = 'w' in mode and re.search(pattern, str(path)) and next(writes) == number
        return HalfWriter(file) if chosen else file

    builtins.open = holding_open


def run_rank(command: list[str], variables: dict[str, str], log: Path, hold: Any) -> None:
    """One rank of ``fourdet train``, which leads a process group with its data workers."""
    from fourdet.cli import main

    os.setsid()
    os.environ.update(variables)
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    if hold:
        hold_write(*hold)
    sys.exit(main(command))


class Launch:
    """One start of all ranks, forked from a process that has torch imported already."""

    def __init__(self, folder: Path, setup: Setup, options: list[str], hold: Any = None) -> None:
        self.log = folder / f'launch_{len(list(folder.glob("launch_*")))}.log'
        self.log.touch()
        command = ['train', str(folder.parent / 'config.py'), '--work-dir', str(folder / 'run')]
        command += [*options, '--launcher', 'pytorch' if setup.processes > 1 else 'none']
        with socket.socket() as probe:
            probe.bind(('127.0.0.1', 0))
            shared = {'MASTER_ADDR': '127.0.0.1', 'MASTER_PORT': str(probe.getsockname()[1])}
        shared |= {'FOURDET_CACHE': str(folder / 'cache'), 'WORLD_SIZE': str(setup.processes)}
        self.ranks = []
        for rank in map(str, range(setup.processes)):
            arguments = command, {**shared, 'RANK': rank, 'LOCAL_RANK': rank}, self.log, hold
            context = multiprocessing.get_context('forkserver')
            self.ranks.append(context.Process(target=run_rank, args=arguments))
            self.ranks[-1].start()

    def __enter__(self) -> 'Launch':
        return self

    def __exit__(self, *_: Any) -> None:
        self.send(signal.SIGKILL)
        self.statuses()

    def output(self) -> str:
        return self.log.read_text(errors='replace')

    def require(self, condition: Any, fault: str) -> None:
        if not condition:
            raise Failure(f'{fault}. The output ends:\n{self.output()[-3000:]}')

    def wait_until(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.require(time.monotonic() < deadline, 'The run hangs')
            self.require(all(r.is_alive() for r in self.ranks) or condition(), 'The run ended')
            time.sleep(0.005)

    def send(self, number: int) -> None:
        """Signal every living rank and its data workers, as a scheduler does."""
        for rank in self.ranks:
            if rank.is_alive():
                with suppress(ProcessLookupError):
                    is_leader = os.getpgid(rank.pid) == rank.pid
                    (os.killpg if is_leader else os.kill)(rank.pid, number)

    def statuses(self) -> list[int]:
        for rank in self.ranks:
            rank.join(PATIENCE_SECONDS)
            self.require(not rank.is_alive(), 'A rank did not exit')
        return [rank.exitcode for rank in self.ranks]


def write_config(path: Path, setup: Setup, epochs: int) -> None:
    """Write a Uni4D config. Its momentum encoder, queue and dropout give the most state to lose."""
    from mmengine.config import Config

    from fourdet.engine import load_config

    cfg = load_config('demo/p4t-tiny_figures_pretrain')
    cfg.test_dataloader = cfg.test_cfg = cfg.test_evaluator = None
    cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
    loader = cfg.train_dataloader
    loader.update(batch_size=4, num_workers=setup.workers, persistent_workers=setup.processes > 1)
    loader.dataset.groups = [1]
    loader.dataset.pipeline[0].update(num_frames=6, num_clips=2)
    loader.dataset.pipeline[1].num_points = 64
    cfg.model.embedder.spatial_stride, cfg.model.backbone.dropout = 8, 0.1
    cfg.optim_wrapper.accumulative_counts, cfg.train_cfg.max_epochs = setup.accumulation, epochs
    cfg.default_hooks.logger.interval, cfg.default_hooks.preflight = 1, None
    cfg.verbose = True  # The log's line for each step tells when to interrupt.
    Config(cfg.to_dict()).dump(path)


def interrupt(folder: Path, setup: Setup, moment: str, options: list[str], rng: Any) -> str:
    """Start the run, interrupt it at this kind of moment, and describe what happened."""
    hold = (WRITES[moment][0], rng.randint(1, WRITES[moment][1])) if moment in WRITES else None
    steps, delay, victim = rng.randint(1, 10), rng.random(), rng.randrange(setup.processes)
    with Launch(folder, setup, options, hold) as launch:
        if hold:
            launch.wait_until(lambda: re.search(f'{HELD}: .*\n', launch.output()))
            launch.send(signal.SIGKILL)
            launch.statuses()
            half = Path(re.findall(f'{HELD}: (.*)\n', launch.output())[0])
            return f'SIGKILL after {half.stat().st_size:,} bytes of {half.name}'
        if moment == 'start-up':
            time.sleep(delay)
        else:
            launch.wait_until(lambda: launch.output().count(STEP) >= steps)
            time.sleep(0.03 * delay)
        if moment in POLITE:
            launch.send(POLITE[moment])
            launch.require(set(launch.statuses()) == {128 + POLITE[moment]}, 'A wrong exit status')
            saved = re.search(r'after iteration (\d+), and saved', launch.output())
            launch.require(saved, 'Nothing was saved')
            return f'saved at iteration {saved[1]}'
        if moment == 'start-up':
            launch.send(signal.SIGKILL)
        else:  # Kill one rank but not its workers. The other processes must exit by themselves.
            launch.ranks[victim].kill()
        statuses = launch.statuses()
        launch.require(-signal.SIGKILL in statuses and 0 not in statuses, f'Statuses {statuses}')
        explained = moment == 'start-up' or len(statuses) == 1 or 'lost another' in launch.output()
        launch.require(explained, 'The other rank did not say why it left')
        return f'SIGKILL after {launch.output().count(STEP)} iterations, statuses {statuses}'


def finish(folder: Path, setup: Setup, options: list[str]) -> dict[str, Any]:
    """Train to the end, and return the last checkpoint's weights."""
    from fourdet.checkpoint import read_checkpoint

    with Launch(folder, setup, options) as launch:
        launch.require(set(launch.statuses()) == {0}, 'The run failed')
    return read_checkpoint(folder / 'run').weights


def campaign(root: Path, setup: Setup, kills: int, polite: list[str], rng: Any) -> list[str]:
    """Run a set-up once unbroken and once with many interruptions, and return their kinds."""
    # The first kill comes before any checkpoint.
    moments = [*(KILLS[number % len(KILLS)] for number in range(kills - 1)), *polite]
    moments = ['cache', *rng.sample(moments, len(moments))]
    broken, unbroken = root / 'broken', root / 'unbroken'
    for folder in (broken, unbroken):
        folder.mkdir(parents=True)
    write_config(root / 'config.py', setup, epochs=2 * len(moments) + 2)
    for number, moment in enumerate(moments):
        outcome = interrupt(broken, setup, moment, ['--resume'] if number else [], rng)
        print(f'  {moment}: {outcome}', flush=True)
    weights, expected = finish(broken, setup, ['--resume']), finish(unbroken, setup, [])
    if differing := [name for name in expected if not expected[name].equal(weights[name])]:
        raise Failure(f'{len(differing)} tensors differ, such as {differing[0]}.')
    if leftovers := list(broken.rglob('*.tmp')):
        raise Failure(f'Temporary files are left: {leftovers}')
    print(f'  All {len(expected)} tensors are equal, and no temporary file is left.', flush=True)
    return moments


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--setups', nargs='+', choices=SETUPS, default=list(SETUPS))
    parser.add_argument('--kills', type=int, default=7, help='SIGKILLs for each set-up')
    parser.add_argument('--signals', nargs='*', choices=POLITE, default=list(POLITE))
    parser.add_argument('--seed', type=int, default=0)
    args = parser.parse_args()
    multiprocessing.set_forkserver_preload(['fourdet.engine', 'torch._dynamo', 'matplotlib.pyplot'])
    os.environ['PYTHONPATH'] = os.pathsep.join(sys.path)  # The server may not inherit sys.path.
    rng, moments = random.Random(args.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as root:
        for name in args.setups:
            print(f'{name}: {SETUPS[name]}', flush=True)
            try:
                moments.update(
                    campaign(Path(root, name), SETUPS[name], args.kills, args.signals, rng)
                )
            except Failure as failure:
                print(f'FAILED: {failure}')
                return 1
    kills = sum(times for moment, times in moments.items() if moment not in POLITE)
    print(f'Survived {kills} kills. Moments: {dict(sorted(moments.items()))}')
    return 0


if __name__ == '__main__':
    sys.exit(main())
