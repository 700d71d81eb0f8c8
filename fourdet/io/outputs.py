"""Keeps a command from writing over its inputs, or over a recording or model that it did not make.

A command may replace its own earlier output, so that it can be run again. Each kind of output that
shares its suffix with recordings or models is recognised by a mark in its contents.
"""

import os
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fourdet.errors import FourdetError

from .sidecars import FRAME_FOLDERS
from .sources import SUFFIXES

_MODELS = ('.pth', '.pt', '.onnx')
# Lidar datasets keep their true labels in .label files, and older scripts their data in pickles.
_PRECIOUS = (*SUFFIXES, *_MODELS, '.label', '.pkl', '.pickle')
FEATURES_MARK = b'fourdet features'
"""Follows the array in an ``.npy`` file of features, where NumPy ignores it."""
# What our outputs have within their first or last bytes.
_MARKS = {
    '.csv': [b'\xef\xbb\xbf"input",'],
    '.las': [b'fourdet\0'],
    '.npy': [FEATURES_MARK],
    '.npz': [b'features.npy', b'input.npy'],
    '.onnx': [b'fourdet_'],
    '.pickle': [b'published', b'video'],
    '.pkl': [b'published', b'video'],
    '.ply': [b'\ncomment classes {'],
    '.png': [b'Software\0Matplotlib'],
}
_SEARCHED_BYTES = 2**22


def written_by(command: str) -> str:
    """What a command puts into the checkpoints that it writes, to know them again."""
    return f'written by fourdet {command}'


def check_output(
    path: str | Path, inputs: Iterable[str | Path] = (), command: str = '', overwrite: bool = False
) -> None:
    """Raise if writing to ``path`` would destroy something of the user's.

    Args:
        inputs: The files and folders that the command reads.
        command: The name of the command, if it writes a checkpoint.
        overwrite: The user has allowed any file but an input to be replaced.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        return
    for source in map(os.path.expanduser, inputs):
        if os.path.isfile(source) and path.samefile(source):
            raise FourdetError(f'{path} is an input of this command. Choose another output.')
    suffix = path.suffix.lower()
    is_precious = suffix in _PRECIOUS and path.stat().st_size > 0
    if is_precious and not overwrite and not _is_our_output(path, command):
        kind = 'a model' if suffix in _MODELS else 'a recording or its labels'
        raise FourdetError(
            f'{path} exists, and this command did not write it. It may be {kind}, so it is '
            'kept. Choose another output, or delete the file first.'
        )


def check_output_folder(folder: str | Path, recordings: Iterable[str | Path]) -> None:
    """Raise if files in ``folder`` would be taken for frames of one of the recordings."""
    folder = Path(folder).expanduser().resolve()
    for recording in (Path(name).expanduser().resolve() for name in recordings):
        has_frames = folder.parent == recording and folder.name.lower() in FRAME_FOLDERS
        if folder == recording or has_frames:
            raise FourdetError(
                f'{folder} holds the frames of an input, which new files would replace or mix '
                'with. Choose another folder.'
            )


def _is_our_output(path: Path, command: str) -> bool:
    suffix = path.suffix.lower()
    if suffix == '.label':  # The format has no header, so go by the benchmark's folder.
        return path.parent.name == 'predictions'
    if suffix == '.pth':
        return bool(command) and written_by(command).encode() in _pickle_of(path)
    if suffix not in _MARKS:
        return False
    with path.open('rb') as file:
        ends = file.read(_SEARCHED_BYTES)
        file.seek(max(len(ends), path.stat().st_size - _SEARCHED_BYTES))
        ends += file.read()
    return all(mark in ends for mark in _MARKS[suffix])


def _pickle_of(checkpoint: Path) -> bytes:
    """The part of a checkpoint that holds all but its tensors."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(checkpoint) as archive:
        return b''.join(archive.read(name) for name in archive.namelist() if name.endswith('.pkl'))
    return b''
