"""Everything that a checkpoint or an ONNX file says about its model, apart from the weights."""

import dataclasses
import importlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fourdet.checks.familiar import FamiliarActions
from fourdet.checks.learned import Source
from fourdet.checks.profile import DataProfile
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.columns import UNNAMED
from fourdet.io.label_maps import LabelMap
from fourdet.scene import SceneSettings
from fourdet.transforms import Pipeline

from .calibration import Calibration, OutdatedCalibration
from .durations import Durations
from .upgrade import FORMAT_VERSION, upgrade_json_spec

ONNX_KEY = 'fourdet_spec'
"""The key in an ONNX file's metadata that holds the spec as JSON."""
META_TYPES: dict[str, type] = {
    'format_version': int,
    'model': dict,
    'test_pipeline': list,
    'classes': list,
    'dataset_meta': Mapping,
    'profile': dict,
    'durations': dict,
    'familiar': dict,
    'calibration': dict,
    'known_features': object,
    'learned_from': list,
}
"""The entries of a checkpoint's ``meta`` that make up its spec, with the type of each."""
_LONG_ACTIONS = 2.5


@dataclass(frozen=True)
class ModelSpec:
    """Describes a stored model: how to build it, what it takes and gives, and what it learned from.

    A checkpoint stores the spec in its ``meta``, and an ONNX file stores it as JSON.

    Attributes:
        task: The name of a :class:`Task`. A checkpoint does not store it, so it is None until the
            model has been built. See :meth:`for_model`.
        pipeline: The configs of the test pipeline's steps, with all their arguments.
        classes: The names of the labels.
        model: The model's config, with all its arguments. An ONNX file has none.
        dataset_meta: The ``metainfo`` of the training dataset. :attr:`reader`, :attr:`scene` and
            :attr:`label_ids` come from it.
        unconverted: The name of the benchmark that the model was trained on, if the benchmark
            converts its files in a way that :attr:`reader` does not.
        point_features: The number of channels beside xyz, for data that did not name them.
        radius: The radius of the embedder's smallest neighbourhoods, to check an input's scale by.
        profile: What the training data looked like, if that is known.
        durations: How long a classifier's actions took in training, if that is known.
        familiar: Where a classifier's classes lie, so that a stream can say ``'unknown'``.
        calibration: The threshold for streaming, if ``fourdet calibrate`` has chosen one.
        known_features: A ``[n, C]`` tensor with features of known motions, which training and
            calibration keep for ``fourdet enroll``.
        learned_from: Fingerprints of the data that the model was trained on, if they are known.
        format_version: It stays at 1 for an old checkpoint whose plugin has not been imported,
            because the plugin's arguments cannot be filled in without it.

    Example:
        >>> Inferencer('msr').spec.task
        'classification'
    """

    task: Any = None
    pipeline: list[dict[str, Any]] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    model: dict[str, Any] | None = None
    dataset_meta: Mapping[str, Any] | None = None
    unconverted: str | None = None
    point_features: int = 0
    radius: float | None = None
    profile: DataProfile | None = None
    durations: Durations | None = None
    familiar: FamiliarActions | None = field(default=None, repr=False)
    calibration: Calibration | OutdatedCalibration | None = None
    known_features: Any = field(default=None, compare=False, repr=False)
    learned_from: list[Source] | None = field(default=None, repr=False)
    format_version: int = FORMAT_VERSION

    # The next three properties are parsed on first use. Training does not need them, and a
    # plugin's dataset may use the same keys in its metainfo for something else.
    @cached_property
    def reader(self) -> RecordingReader:
        """How recordings are read, and the names of their channels."""
        if (settings := self._of_dataset('reader')) is None:
            unnamed = [f'{UNNAMED}{4 + place}' for place in range(self.point_features)]
            settings = {'channels': self._of_dataset('channels') or unnamed}
        try:
            return RecordingReader.from_settings(settings)
        except (FourdetError, TypeError, ValueError) as error:
            raise ValueError(f'its reader is damaged ({error})') from error

    @cached_property
    def scene(self) -> SceneSettings | None:
        """How subjects are found, if the model expects a sensor's whole view by default."""
        settings = self._of_dataset('scene')
        try:
            return None if settings is None else SceneSettings.from_settings(settings)
        except (FourdetError, TypeError) as error:
            raise ValueError(f'its scene settings are damaged ({error})') from error

    @cached_property
    def label_ids(self) -> list[list[int]] | None:
        """For a model that labels points, the numbers that stand for each class in label files."""
        stored = self._of_dataset('label_ids')
        try:
            return None if stored is None else [list(map(int, ids)) for ids in stored]
        except (TypeError, ValueError) as error:
            raise ValueError(f'its label_ids are damaged ({error})') from error

    def _of_dataset(self, key: str) -> Any:
        return (self.dataset_meta or {}).get(key)

    @property
    def label_map(self) -> LabelMap:
        """Maps the numbers in label files to classes.

        Without :attr:`label_ids`, the class names are the numbers if they are all numeric.
        Otherwise the classes are numbered from 0.
        """
        ids: Any = self.label_ids
        if ids is None:
            is_numbered = all(name.isdecimal() for name in self.classes)
            ids = list(map(int, self.classes)) if is_numbered else range(len(self.classes))
        return LabelMap(self.classes, ids)

    @property
    def action_durations(self) -> Durations:
        """How long the model's actions take, as stored or else as estimated from the profile."""
        return self.durations or Durations.estimated(self.profile)

    @property
    def longest_action(self) -> float:
        """An input of more seconds than this is taken to hold several actions."""
        longest = _LONG_ACTIONS * self.action_durations.long
        if self.durations is None and self.profile and 'fps' in self.profile.ranges:
            frames, fps = (self.profile.ranges.get(name, [[0], [0]]) for name in ('frames', 'fps'))
            return max(longest, 1.5 * frames[1][0] / fps[0][0])
        return longest

    @property
    def sources(self) -> list[Source]:
        """The datasets that the model is known to have learned from."""
        return list(self.learned_from or ())

    def for_model(self, task: str, point_features: int, radius: float | None) -> 'ModelSpec':
        """Add the facts that only the built model knows, and check the fields for inference."""
        if not all(isinstance(step, dict) for step in self.pipeline):
            raise ValueError('its test pipeline is damaged')
        if Pipeline.describe(self.pipeline).selects_channels:
            point_features = 0  # The model's channels then say nothing about the data's.
        spec = dataclasses.replace(self, task=task, point_features=point_features, radius=radius)
        return spec._checked()

    def _checked(self) -> 'ModelSpec':
        reader, _, _ = self.reader, self.scene, self.label_ids
        if self.profile is None:
            return self
        profile = DataProfile.from_stored(self.profile.ranges, len(reader.channels))
        return dataclasses.replace(self, profile=profile)

    def with_scene(self, scene: SceneSettings | None) -> 'ModelSpec':
        """Return a copy with these scene settings. With None, it does not look for subjects."""
        dataset_meta = {**(self.dataset_meta or {}), 'scene': _as_dict(scene)}
        return dataclasses.replace(self, dataset_meta=dataset_meta)

    @classmethod
    def from_meta(cls, meta: Mapping[str, Any]) -> 'ModelSpec':
        """Read the spec from a checkpoint's ``meta``. A damaged entry raises ``ValueError``."""
        for key, kind in META_TYPES.items():
            if meta.get(key) is not None and not isinstance(meta[key], kind):
                raise ValueError(f'it is damaged: meta.{key} should be a {kind.__name__}')
        if not all(isinstance(name, str | int | float) for name in meta.get('classes') or ()):
            raise ValueError('it is damaged: meta.classes should hold names')
        dataset = meta.get('dataset_meta') or {}
        is_converted = dataset.get('reader') is not None or dataset.get('synthetic')
        return cls(
            pipeline=meta.get('test_pipeline') or [],
            classes=meta.get('classes') or [],
            model=meta.get('model'),
            dataset_meta=meta.get('dataset_meta'),
            unconverted=None if is_converted else str(dataset.get('dataset')),
            profile=DataProfile(meta['profile']) if meta.get('profile') else None,
            durations=Durations.from_stored(meta.get('durations')),
            familiar=FamiliarActions.from_stored(meta.get('familiar')),
            calibration=Calibration.from_stored(meta.get('calibration')),
            known_features=meta.get('known_features'),
            learned_from=_read_sources(meta.get('learned_from')),
            format_version=meta.get('format_version', FORMAT_VERSION),
        )

    def to_meta(self) -> dict[str, Any]:
        """Convert the spec to entries of a checkpoint's ``meta``."""
        optional = {
            'dataset_meta': self.dataset_meta,
            'profile': self.profile and dict(self.profile.ranges),
            'durations': _as_dict(self.durations),
            'familiar': _as_dict(self.familiar),
            'calibration': _as_dict(self.calibration),
            'known_features': self.known_features,
            'learned_from': _stored_sources(self.learned_from),
        }
        return {
            'format_version': self.format_version,
            'model': self.model,
            'test_pipeline': self.pipeline or None,
            'classes': self.classes or None,
            **{key: value for key, value in optional.items() if value is not None},
        }

    @classmethod
    def from_json(cls, text: str) -> 'ModelSpec':
        """Read what :meth:`to_json` wrote, in this release or an earlier one."""
        values = upgrade_json_spec(dict(json.loads(text)))
        dataset_meta = {key: values.pop(key, None) for key in ('reader', 'scene', 'label_ids')}
        ranges = (values.pop('profile', None) or {}).get('ranges')
        return cls(
            values.pop('task'),
            values.pop('pipeline'),
            dataset_meta=dataset_meta,
            profile=DataProfile(ranges) if ranges else None,
            durations=Durations.from_stored(values.pop('durations', None)),
            familiar=FamiliarActions.from_stored(values.pop('familiar', None)),
            calibration=Calibration.from_stored(values.pop('calibration', None)),
            learned_from=_read_sources(values.pop('learned_from', None)),
            **values,
        )._checked()

    def to_json(self) -> str:
        """Serialise what is needed to run the exported model, for an ONNX file's metadata."""
        values = {
            'version': FORMAT_VERSION,
            'task': self.task,
            'pipeline': self.pipeline,
            'classes': self.classes,
            'reader': _as_dict(self.reader),
            'radius': self.radius,
            'unconverted': self.unconverted,
            'profile': _as_dict(self.profile),
            'durations': _as_dict(self.durations),
            'familiar': _as_dict(self.familiar),
            'calibration': _as_dict(self.calibration),
            'scene': _as_dict(self.scene),
            'label_ids': self.label_ids,
            'learned_from': _stored_sources(self.learned_from),
        }
        return json.dumps(values, ensure_ascii=False)


def import_plugins(modules: Sequence[str]) -> None:
    """Import the plugins that a stored model needs. The caller names them, never the file."""
    if modules and os.getcwd() not in sys.path:  # A console script does not search there itself.
        sys.path.append(os.getcwd())
    for module in [modules] if isinstance(modules, str) else modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise FourdetError(f'Cannot import the plugin {module}: {error}.') from error


def _as_dict(value: Any) -> dict[str, Any] | None:
    return None if value is None else dataclasses.asdict(value)


def _read_sources(stored: Any) -> list[Source] | None:
    try:
        return None if stored is None else list(map(Source.from_stored, stored))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f'its learned_from is damaged ({error!r})') from error


def _stored_sources(sources: Sequence[Source] | None) -> list[dict[str, Any]] | None:
    return None if sources is None else [source.to_stored() for source in dict.fromkeys(sources)]
