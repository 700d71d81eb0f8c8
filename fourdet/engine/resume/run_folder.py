"""The files by which a run outlives its process: checkpoints, and where it started."""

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
    """The checkpoint that a run starts from, if any, and whether with its training state."""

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
        """All that a run wrote here, the oldest first."""
        files = [path for path in self.folder.glob('*') if self._names.fullmatch(path.name)]
        return sorted(filter(Path.is_file, files), key=training_order)

    def resumable(self) -> list[Path]:
        """Those with a training state, the oldest first."""
        return [path for path in self.checkpoints() if not path.name.startswith('best_')]

    def holds_resumed(self, origin: Origin) -> bool:
        """Whether a run goes on from one of the checkpoints here."""
        if not (origin.resume and origin.checkpoint):
            return False
        path = Path(origin.checkpoint).expanduser()
        if path.is_dir():
            return path.resolve() in (self.work_dir.resolve(), self.folder.resolve())
        return path.parent.resolve() == self.folder.resolve()

    def latest(self) -> Path | None:
        """The checkpoint that was written last, even if it is gone. None before the first."""
        if name := Path(_read_line(self._pointer)).name:
            return self.folder / name
        return next(reversed(self.resumable()), None)

    def mark_latest(self, checkpoint: str) -> None:
        _write_line(self._pointer, checkpoint)

    def fallback_for(self, damaged: str) -> Path | None:
        """The newest other checkpoint that can be resumed."""
        for path in reversed(self.resumable()):
            with suppress(FourdetError):
                if path.name != Path(damaged).name and read_checkpoint(path).can_resume:
                    return path
        return None

    def origin(self) -> Origin:
        """What the run started from, for a restart before its first checkpoint."""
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
        """Keep other processes from training here. The lock dies with this one."""
        with open(self.work_dir / '.lock', 'a') as lock:
            if sys.platform != 'win32':
                import fcntl

                try:  # Unlike flock, this is not inherited by data workers.
                    fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError as error:  # Other errors: the file system has no locks.
                    if error.errno in (errno.EAGAIN, errno.EACCES):
                        raise FourdetError(
                            f'Another process is training in {self.work_dir}. Stop it, or give '
                            'another --work-dir.'
                        ) from error
            yield


def with_iteration(name: str, iteration: int) -> str:
    """The name of a checkpoint that was saved within the epoch after that of ``name``."""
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
