"""Adapts MMEngine's configs: it checks the release, and adds ``_base_ = 'fourdet::...'``."""

import re

import mmengine
from mmengine.config import Config

from fourdet.errors import FourdetError

from .recipes import CONFIG_ROOT, find_shipped

MMENGINE_VERSION = '0.10.7'
_PREFIX = 'fourdet::'
_find_other_base = Config._get_cfg_path


def require_mmengine_version() -> None:
    """Refuse any MMEngine but the pinned one. pip can replace it without a warning."""
    if mmengine.__version__ != MMENGINE_VERSION:
        raise FourdetError(
            f'fourdet needs MMEngine {MMENGINE_VERSION}, and found {mmengine.__version__}. All of '
            "MMEngine's distributions install into one folder, so another may have replaced it. "
            'Run: pip uninstall mmengine onedl-mmengine; '
            f'pip install --force-reinstall --no-deps mmengine-lite=={MMENGINE_VERSION}'
        )


class FormattedOnce(Config):
    """A config that caches its ``pretty_text``.

    MMEngine formats the config for every log and checkpoint, which takes longer than writing a
    small checkpoint does.
    """

    @property
    def pretty_text(self) -> str:
        content = repr(self.to_dict())
        if self.__dict__.get('_formatted', ('', ''))[0] != content:
            try:
                self.__dict__['_formatted'] = content, super().pretty_text
            except SyntaxError as error:
                objects = ', '.join(re.findall(r'\w*=?<.*>', str(error))) or 'an object'
                raise FourdetError(
                    f'{self.filename or "The config"} holds {objects}, which neither its dump nor '
                    'a checkpoint can store. Give plain values, and classes only as a `type`.'
                ) from error
        return self.__dict__['_formatted'][1]


def _find_base(base: str, child: str) -> tuple[str, str | None]:
    """A base config's file, and the scope to add to its parts."""
    if not base.startswith(_PREFIX):
        return _find_other_base(base, child)
    name = base.removeprefix(_PREFIX)
    path = CONFIG_ROOT / f'{name.removesuffix(".py")}.py'
    # No scope: it comes with the default_scope that the child inherits.
    return str(path if path.is_file() else find_shipped(name)), None


# MMEngine knows a fixed list of packages, and finds them with the retired pkg_resources.
Config._get_cfg_path = staticmethod(_find_base)  # type: ignore[assignment]
