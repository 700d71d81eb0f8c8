"""Data workers that leave it to their parent to answer a signal, and never outlive it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable


def start_worker(then: Callable[[int], None] | None, worker: int) -> None:
    """A ``worker_init_fn``. Terminals and schedulers signal every process of a job.

    A worker that died of it would take the run along, before that has saved.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, 'sigtimedwait'):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=_follow_parent, daemon=True).start()
    if then is not None:
        then(worker)


def _follow_parent() -> None:
    parent, forked_by = multiprocessing.parent_process(), os.getppid()
    # An orphan would hold its rank's sockets open, and the other ranks would wait on them.
    while parent is not None and parent.is_alive() and os.getppid() == forked_by:
        received = signal.sigtimedwait([signal.SIGTERM], 1)
        if received is not None and received.si_pid == parent.pid:
            break
    os._exit(0)
