"""Makes a checkpoint fit to be handed out."""

import datetime
import hashlib
import io
from pathlib import Path

import torch

from fourdet.checkpoint import read_checkpoint
from fourdet.errors import FourdetError
from fourdet.io.atomic import atomic_path

_PUBLIC_META = (
    'format_version',
    'model',
    'test_pipeline',
    'classes',
    'dataset_meta',
    'profile',
    'calibration',
    'known_features',
    'learned_from',
)


def publish_checkpoint(source: str | Path, destination: str | Path) -> Path:
    """Write the weights and what inference reads, to ``<name>_<date>-<hash>.pth``.

    The hash is the start of the file's SHA-256.
    """
    destination = Path(destination)
    if destination.suffix != '.pth':
        raise FourdetError(f'End {destination} with .pth. The date and a hash go before that.')
    stored = read_checkpoint(source)
    meta = {key: stored['meta'][key] for key in _PUBLIC_META if key in stored['meta']}
    contents = io.BytesIO()
    torch.save({'meta': meta, 'state_dict': stored['state_dict']}, contents)
    digest = hashlib.sha256(contents.getbuffer()).hexdigest()[:8]
    path = destination.with_stem(f'{destination.stem}_{datetime.date.today():%Y%m%d}-{digest}')
    with atomic_path(path) as temporary:
        temporary.write_bytes(contents.getbuffer())
    return path
