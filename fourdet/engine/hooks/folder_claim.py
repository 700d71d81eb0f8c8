"""Keeps a new run from mixing its checkpoints with an old run's."""

from pathlib import Path
from typing import TYPE_CHECKING

from mmengine.hooks import Hook

from fourdet.checkpoint import require_file
from fourdet.errors import FourdetError

from ..pretrained import pretrained_files
from ..resume.run_folder import Origin

if TYPE_CHECKING:
    from ..runner import Runner


class FolderClaimHook(Hook):
    """Makes the work directory a run's own. The Runner adds it where checkpoints are saved."""

    priority = 'HIGHEST'
    _waiting: Origin | None = None

    def claim(self, runner: 'Runner', origin: Origin, resumes_here: bool, overwrite: bool) -> None:
        """Refuse a folder with another run's checkpoints, unless those are to be overwritten.

        Args:
            resumes_here: What the folder holds is this run's.
        """
        folder = runner.run_folder
        old = [] if resumes_here else folder.checkpoints()
        if old and not overwrite:
            raise FourdetError(
                f'{folder.folder} holds the checkpoints of an earlier run, such as {old[-1].name}. '
                'Go on with --resume, give another --work-dir, or delete them with --overwrite.'
            )
        for start in filter(None, [origin.checkpoint, *pretrained_files(runner.bare_model)]):
            if old and require_file(start).resolve() in map(Path.resolve, old):
                raise FourdetError(
                    f'--overwrite would delete {start}, which the run starts from. '
                    'Give another --work-dir.'
                )
        if old:  # They go only once the set-up has passed its checks.
            self._waiting = origin
        else:
            self._take(runner, origin, clear=not resumes_here)

    def _before_epoch(self, runner: 'Runner', mode: str = 'train') -> None:
        if self._waiting and mode != 'test':
            origin, self._waiting = self._waiting, None
            self._take(runner, origin, clear=True)

    @staticmethod
    def _take(runner: 'Runner', origin: Origin, clear: bool) -> None:
        if runner.rank == 0:
            if not runner.run_folder.holds_resumed(origin):
                runner.run_folder.note_origin(origin)
            if clear:
                runner.run_folder.clear()
        runner.dump_config(replace=True)
