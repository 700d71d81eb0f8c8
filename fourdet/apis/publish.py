"""Makes a checkpoint fit to be handed out."""

import datetime
import hashlib
from pathlib import Path

from fourdet.checkpoint import Checkpoint, read_checkpoint
from fourdet.errors import FourdetError
from fourdet.io.atomic import atomic_path


def publish_checkpoint(source: str | Path, destination: str | Path) -> Path:
    """Write the weights and the spec, without any training state, to ``<name>_<date>-<hash>.pth``.

    The hash is the start of the file's SHA-256.
    """
    destination = Path(destination)
    if destination.suffix != '.pth':
        raise FourdetError(f'End {destination} with .pth. The date and a hash go before that.')
    stored = read_checkpoint(source)
    contents = Checkpoint(stored.spec, stored.weights).to_bytes()
    digest = hashlib.sha256(contents).hexdigest()[:8]
    path = destination.with_stem(f'{destination.stem}_{datetime.date.today():%Y%m%d}-{digest}')
    with atomic_path(path) as temporary:
        temporary.write_bytes(contents)
    return path
