"""The files in a work directory: its checkpoints, its lock, and a note of where the run started."""

import errno
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from fourdet.checkpoint import read_checkpoint
from fourdet.checkpoint.sources import training_order
from fourdet.errors import FourdetError
from fourdet.io.atomic import atomic_path


class Origin(NamedTuple):
    """The checkpoint that a run starts from, if any, and whether it resumes that checkpoint."""

    checkpoint: str | None
    resume: bool


class RunFolder:
    """A work directory's checkpoints. They are found by name, so the directory may move.

    Args:
        out_dir, template: The checkpoint hook's ``out_dir`` and ``filename_tmpl``.
    """

    def __init__(self, work_dir: str, out_dir: str | None = None, template: str = '') -> None:
        self.work_dir = Path(work_dir)
        elsewhere = out_dir is not None and out_dir != work_dir
        self.folder = Path(str(out_dir), self.work_dir.name) if elsewhere else self.work_dir
        self._pointer = self.work_dir / 'last_checkpoint'
        self._origins = {False: self.work_dir / 'loaded_from', True: self.work_dir / 'resumed_from'}
        forms = '|'.join(map(_pattern, {'epoch_{}.pth', 'iter_{}.pth', template} - {''}))
        self._names = re.compile(rf'(?:best_.+_)?(?:{forms})')

    def checkpoints(self) -> list[Path]:
        """List all checkpoints that a run wrote here, oldest first."""
        files = [path for path in self.folder.glob('*') if self._names.fullmatch(path.name)]
        return sorted(filter(Path.is_file, files), key=training_order)

    def resumable(self) -> list[Path]:
        """List the checkpoints that have a training state, oldest first."""
        return [path for path in self.checkpoints() if not path.name.startswith('best_')]

    def holds_resumed(self, origin: Origin) -> bool:
        """Whether a run with this origin resumes from one of the checkpoints in this folder."""
        if not (origin.resume and origin.checkpoint):
            return False
        path = Path(origin.checkpoint).expanduser()
        if path.is_dir():
            return path.resolve() in (self.work_dir.resolve(), self.folder.resolve())
        return path.parent.resolve() == self.folder.resolve()

    def latest(self) -> Path | None:
        """Return the checkpoint that was written last, even if it has been deleted, or None."""
        if name := Path(_read_line(self._pointer)).name:
            return self.folder / name
        return next(reversed(self.resumable()), None)

    def mark_latest(self, checkpoint: str) -> None:
        _write_line(self._pointer, checkpoint)

    def fallback_for(self, damaged: str) -> Path | None:
        """Return the newest resumable checkpoint other than the damaged one, or None."""
        for path in reversed(self.resumable()):
            with suppress(FourdetError):
                if path.name != Path(damaged).name and read_checkpoint(path).can_resume:
                    return path
        return None

    def origin(self) -> Origin:
        """Return what the run started from, to restart it if it has no checkpoint yet."""
        for resume, note in self._origins.items():
            if checkpoint := _read_line(note):
                return Origin(checkpoint, resume)
        return Origin(None, False)

    def note_origin(self, origin: Origin) -> None:
        self._origins[not origin.resume].unlink(missing_ok=True)
        if origin.checkpoint is None:
            self._origins[origin.resume].unlink(missing_ok=True)
            return
        path = Path(origin.checkpoint).expanduser()
        line = str(path.absolute()) if path.is_file() else origin.checkpoint
        _write_line(self._origins[origin.resume], line)

    def clear(self) -> None:
        """Delete an old run's checkpoints."""
        self._pointer.unlink(missing_ok=True)
        for path in self.checkpoints():
            path.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from training here. The lock is released if this process dies."""
        with open(self.work_dir / '.lock', 'a') as lock:
            if sys.platform != 'win32':
                import fcntl

                try:  # Unlike flock, lockf is not inherited by data workers.
                    fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError as error:  # Any other error means that the file system has no locks.
                    if error.errno in (errno.EAGAIN, errno.EACCES):
                        raise FourdetError(
                            f'Another process is training in {self.work_dir}. Stop it, or give '
                            'another --work-dir.'
                        ) from error
            yield


def with_iteration(name: str, iteration: int) -> str:
    """Add the iteration to a checkpoint's name, for one that is saved in the middle of an epoch."""
    return f'{Path(name).stem}_iter_{iteration}{Path(name).suffix}'


def _pattern(template: str) -> str:
    stem = r'\d+'.join(map(re.escape, re.split(r'\{.*?\}', Path(template).stem)))
    return rf'{stem}(?:_iter_\d+)?{re.escape(Path(template).suffix)}'


def _read_line(path: Path) -> str:
    if not path.is_file():
        return ''
    with path.open(encoding='utf-8', errors='replace') as file:
        return file.readline(4096).replace('\0', '').strip()


def _write_line(path: Path, line: str) -> None:
    with atomic_path(path) as temporary, open(temporary, 'w', encoding='utf-8') as file:
        file.write(line)
