"""Turns a full disk and a lost rank into errors that say what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch.distributed

from fourdet.errors import NO_ROOM, FourdetError

# gloo raises a plain RuntimeError.
_LOST_PEER = re.compile(r'Connection (closed|reset) by peer|gloo.*(Broken pipe|Timed out)', re.S)


@contextmanager
def explain_system_errors(work_dir: str, how_to_go_on: str = '') -> Iterator[None]:
    """Name a full disk, which logs meet before checkpoints do, and a rank that has died."""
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
            f'Rank {torch.distributed.get_rank()} lost another process of the run, whose own '
            f'output may say why. {how_to_go_on}'.strip()
        ) from error
