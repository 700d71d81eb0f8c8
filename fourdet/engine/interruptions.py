"""Handles interruptions from outside: signals to data workers, a full disk and a lost process."""

import multiprocessing
import os
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch.distributed

from fourdet.errors import NO_ROOM, FourdetError

# gloo raises a plain RuntimeError, so only the message shows that another process has died.
_LOST_PEER = re.compile(r'Connection (closed|reset) by peer|gloo.*(Broken pipe|Timed out)', re.S)


def start_worker(then: Callable[[int], None] | None, worker: int) -> None:
    """Make a data worker ignore signals and exit with its parent, then call ``then``.

    This is a ``worker_init_fn``. Terminals and schedulers send a signal to every process of a job.
    If it killed a worker, the run would crash before it could save a checkpoint.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, 'sigtimedwait'):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=_follow_parent, daemon=True).start()
    if then is not None:
        then(worker)


def _follow_parent() -> None:
    parent, forked_by = multiprocessing.parent_process(), os.getppid()
    # An orphaned worker would keep its parent's sockets open, so the other processes would hang.
    while parent is not None and parent.is_alive() and os.getppid() == forked_by:
        received = signal.sigtimedwait([signal.SIGTERM], 1)
        if received is not None and received.si_pid == parent.pid:
            break
    os._exit(0)


@contextmanager
def explain_system_errors(work_dir: str, how_to_go_on: str = '') -> Iterator[None]:
    """Turn a full disk or the death of another rank into an error that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise FourdetError(
            f'Cannot write {error.filename or f"in {work_dir}"}: {error.strerror}. '
            f'Free some disk space. {how_to_go_on}'.strip()
        ) from error
    except RuntimeError as error:
        if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
            raise
        if not _LOST_PEER.search(str(error)):
            raise
        raise FourdetError(
            f'Rank {torch.distributed.get_rank()} lost another process of the run. '
            f'Look for the cause in the output of that process. {how_to_go_on}'.strip()
        ) from error
