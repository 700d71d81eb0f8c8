"""Lets MMEngine be imported where OpenCV is not installed.

Four of MMEngine's modules import ``cv2`` at the top, although they only use it to draw images.
fourdet cannot list OpenCV as a requirement, because it comes in several packages that overwrite one
another.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from .errors import FourdetError

_IMPORTERS = (
    'mmengine.hooks.naive_visualization_hook',
    'mmengine.visualization.utils',
    'mmengine.visualization.vis_backend',
    'mmengine.visualization.visualizer',
)


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith('__'):
            raise AttributeError(name)
        raise FourdetError(
            'MMEngine needs OpenCV to draw images. Run: pip install opencv-python-headless'
        )


class _LoaderWithStandIn(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        sys.modules['cv2'] = _StandIn('cv2')
        try:
            super().exec_module(module)
        finally:
            del sys.modules['cv2']  # Other libraries must still see that it is missing.


class StandInFinder:
    """An import hook that gives those four modules a stand-in for ``cv2`` if it is missing."""

    def find_spec(self, name: str, path: list[str] | None, _: object = None) -> ModuleSpec | None:
        if name not in _IMPORTERS or sys.modules.get('cv2') or importlib.util.find_spec('cv2'):
            return None
        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _LoaderWithStandIn(name, spec.origin)
        return spec
