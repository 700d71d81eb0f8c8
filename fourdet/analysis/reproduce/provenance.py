"""Fingerprints of the code and the data behind a result, which tell when it is out of date."""

import functools
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import Registry, init_default_scope

import fourdet
from fourdet import registry
from fourdet.config.datasets import dataset_configs
from fourdet.io import FrameCache

# Scores do not depend on the code in these folders. Configs are covered by a stage's digest.
_UNSCORED = {'apis', 'cli', 'configs', 'scaffold', 'visualization'}
_FRAMEWORKS = {'fourdet', 'mmengine', 'torch'}


def code_fingerprint(cfg: Config) -> str:
    """Hash fourdet's source code, and that of the plugins which the config uses."""
    files = {file for module in _plugins(cfg) for file in _files_behind(module)}
    return _hash([_package_fingerprint().encode(), *sorted(map(Path.read_bytes, files))])


def data_fingerprint(cfg: Config) -> str:
    """Hash the files, labels and groups of the training and test videos."""
    init_default_scope('fourdet')
    keys = []
    for loader in (cfg.get('train_dataloader'), cfg.get('test_dataloader')):
        for dataset_cfg in dataset_configs(loader):
            kind = registry.registered_types(registry.DATASETS).get(dataset_cfg.get('type'))
            if hasattr(kind, 'list_videos'):
                dataset = registry.build_part(registry.DATASETS, {**dataset_cfg, 'lazy_init': True})
                keys += [
                    FrameCache.key(
                        video.sources, [video.name, video.part, video.label, video.group]
                    )
                    for video in dataset.videos
                ]
    return _hash(map(str.encode, keys))


@functools.cache  # The files may change during a long run, but the imported code does not.
def _package_fingerprint() -> str:
    root = Path(fourdet.__file__).parent
    files = [
        path for path in root.rglob('*.py') if path.relative_to(root).parts[0] not in _UNSCORED
    ]
    return _hash(map(Path.read_bytes, sorted(files)))


def _plugins(cfg: Config) -> set[str]:
    """The modules that the config imports, and those that define the parts which it names."""
    imports = (cfg.get('custom_imports') or {}).get('imports') or []
    modules = {imports} if isinstance(imports, str) else set(imports)
    names = set(_type_names(cfg.to_dict()))
    for table in (each for each in vars(registry).values() if isinstance(each, Registry)):
        modules |= {part.__module__ for name, part in table.module_dict.items() if name in names}
    return {module for module in modules if module.partition('.')[0] not in _FRAMEWORKS}


def _type_names(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get('type'), str):
            yield node['type']
        node = list(node.values())
    for child in node if isinstance(node, list | tuple) else ():
        yield from _type_names(child)


def _files_behind(module: str) -> Iterable[Path]:
    """List a plugin's source files: its whole package if installed, or else its local imports."""
    top = sys.modules.get(module.partition('.')[0])
    if not (file := getattr(sys.modules.get(module), '__file__', None)):
        return []
    packages = [Path(folder) for folder in getattr(top, '__path__', [])]
    if Path(file).is_relative_to(sysconfig.get_path('purelib')):
        return [Path(file), *(path for folder in packages for path in folder.rglob('*.py'))]
    finder = ModuleFinder([str((packages or [Path(file)])[0].parent)], excludes=list(_FRAMEWORKS))
    finder.run_script(file)
    found = [vars(each)['__file__'] for each in finder.modules.values()]
    sources = [path for folder in packages for path in folder.rglob('*.py')]
    return [*sources, *map(Path, filter(None, found))]


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b'\0'.join(parts)).hexdigest()[:10]
