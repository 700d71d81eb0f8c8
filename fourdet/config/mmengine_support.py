"""Adapts MMEngine's configs: a check of its version, ``fourdet::`` bases and pure-Python configs.

A pure-Python config is converted to an ordinary one when it is read, so that both kinds can be
dumped, overridden and stored in a checkpoint.
"""

import inspect
import re
from typing import Any

import mmengine
from mmengine.config import Config
from mmengine.config.lazy import LazyAttr, LazyObject

from fourdet import registry
from fourdet.errors import FourdetError

from .recipes import CONFIG_ROOT, find_shipped

MMENGINE_VERSION = '0.10.7'
_PREFIX = 'fourdet::'
_NAMING_KEYS = ('type', 'constructor', 'ema_type', 'runner_type')
_NO_PLUGINS = ('fourdet', 'mmengine', 'torch', '__main__')
_find_other_base = Config._get_cfg_path


def require_mmengine_version() -> None:
    """Check that the pinned MMEngine is installed, since pip can replace it without a warning."""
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
                    f'{self.filename or "The config"} contains {objects}, which cannot be saved in '
                    'a log or a checkpoint. Use plain values, and use classes only as a `type`.'
                ) from error
        return self.__dict__['_formatted'][1]


def _find_base(base: str, child: str) -> tuple[str, str | None]:
    """Return the path of a base config, and the scope that MMEngine should add to its parts."""
    if not base.startswith(_PREFIX):
        return _find_other_base(base, child)
    name = base.removeprefix(_PREFIX)
    path = CONFIG_ROOT / f'{name.removesuffix(".py")}.py'
    # No scope is needed, because the child inherits the recipe's default_scope.
    return str(path if path.is_file() else find_shipped(name)), None


# MMEngine resolves `package::` only for a fixed list of packages, and needs the obsolete
# pkg_resources to do so.
Config._get_cfg_path = staticmethod(_find_base)  # type: ignore[assignment]


def with_registered_names(cfg: Config) -> dict[str, Any]:
    """Return a config's values, with each imported class replaced by its registered name.

    The modules of any plugins among those classes are added to ``custom_imports``.
    """
    modules: list[str] = []
    values = {
        key: value
        for key, value in _named(dict(cfg), modules).items()
        if not (inspect.isclass(value) or inspect.isroutine(value) or inspect.ismodule(value))
    }
    if plugins := [module for module in modules if module.split('.')[0] not in _NO_PLUGINS]:
        given = values.get('custom_imports') or {}
        imports = given.get('imports') or []
        imports = [imports] if isinstance(imports, str) else imports
        values['custom_imports'] = {**given, 'imports': list(dict.fromkeys([*imports, *plugins]))}
    return values


def _named(node: Any, modules: list[str], key: Any = None) -> Any:
    if isinstance(node, LazyObject | LazyAttr):
        node = node.build()
    if isinstance(node, dict):
        return {name: _named(value, modules, name) for name, value in node.items()}
    if type(node) in (list, tuple):
        return type(node)(_named(item, modules) for item in node)
    if key in _NAMING_KEYS and (inspect.isclass(node) or inspect.isfunction(node)):
        modules.append(node.__module__)
        return _name_of(node)
    return node


def _name_of(part: Any) -> str:
    """Return the part's registered name, or its dotted path if it is not registered."""
    names = (name for name, other in registered_parts() if other is part)
    return next(names, f'{part.__module__}.{part.__qualname__}')


def registered_parts() -> list[tuple[str, Any]]:
    """List the names and classes in fourdet's registries, followed by those in MMEngine's."""
    ours = [table for table in vars(registry).values() if isinstance(table, registry.Registry)]
    tables = [*ours, *(table.parent for table in ours if table.parent is not None)]
    return [entry for table in tables for entry in registry.registered_types(table).items()]
