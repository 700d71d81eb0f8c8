import ctypes
import itertools
import time
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest
import torch

from fourdet.ops import sharing


def test_a_team_is_parked_only_while_the_cores_are_contested(monkeypatch):
    events = []

    @contextmanager
    def team():
        events.append('parked')
        yield
        events.append('released')

    def checks():
        for is_contested in (False, True, True, False, False, True):
            events.append(is_contested)
            yield is_contested

    monkeypatch.setattr(sharing, '_parked_team', team)
    sharing._watch(checks())
    first, second = [False, True, 'parked', True, False, 'released'], [False, True, 'parked']
    assert events == [*first, *second, 'released']


@pytest.mark.parametrize(
    ('loads', 'threads', 'contested'),
    [([1, 1, 1, 1], 2, False), ([1, 1, 1, 0], 2, True), ([1, 1, 1, 0], 1, False)],
)
def test_only_other_programs_on_our_cores_count(monkeypatch, loads, threads, contested):
    """We may use two cores, and keep both busy in the first case and one in the others."""
    clock = SimpleNamespace(now=0.0)
    ours = 2 if all(loads) else 1
    fake = SimpleNamespace(
        monotonic=lambda: clock.now,
        process_time=lambda: ours * clock.now,
        sleep=lambda seconds: setattr(clock, 'now', clock.now + seconds),
    )

    def cpu_times(percpu):
        return [SimpleNamespace(user=load * clock.now, nice=0, system=0) for load in loads]

    monkeypatch.setattr(sharing, 'time', fake)
    monkeypatch.setattr(sharing, 'usable_cores', lambda: {0, 1})
    monkeypatch.setattr(psutil, 'cpu_times', cpu_times)
    assert list(itertools.islice(sharing._contested_cores(threads), 2)) == [contested] * 2


@pytest.mark.skipif(
    not hasattr(ctypes.CDLL(torch._C.__file__), 'GOMP_parallel'), reason='needs GNU OpenMP'
)
def test_a_parked_team_outnumbers_the_cores_and_leaves_again():
    def wait_for(condition):
        for _ in range(3000):
            if condition(len({thread.id for thread in psutil.Process().threads()} - before)):
                return True
            time.sleep(0.01)

    before = {thread.id for thread in psutil.Process().threads()}
    with sharing._parked_team():
        assert wait_for(lambda new: new > len(sharing.usable_cores()))
    assert wait_for(lambda new: new == 0)
