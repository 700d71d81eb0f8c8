"""All that is needed, beside a model's weights, to use it on recordings."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fourdet.checks.profile import DataProfile
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.columns import UNNAMED
from fourdet.io.label_maps import LabelMap
from fourdet.scene import SceneSettings
from fourdet.spec.upgrade import FORMAT_VERSION, upgrade_pipeline

from .calibration import Calibration, OutdatedCalibration


@dataclass(frozen=True)
class ModelSpec:
    """What a checkpoint says of its model's input and output. An ONNX file holds it as JSON.

    Attributes:
        task: The name of a :class:`Task`.
        pipeline: The configs of the test pipeline's steps, with all their arguments.
        classes: The names of the labels.
        reader: How recordings are read, and the names of their channels.
        radius: Of the embedder's smallest balls, to check an input's scale by.
        unconverted: The benchmark whose own conversion ``reader`` does not do, if any.
        profile: What the training data looked like, if that is known.
        calibration: The threshold of its stream, if ``fourdet calibrate`` has chosen one.
        scene: How subjects are found, if the model's inputs are whole views by default.
        label_ids: For point labels, the stored numbers of each class.
        learned_from: Fingerprints of the recordings and groups that it was trained on, if known.

    Example:
        >>> Inferencer('msr').spec.task
        'classification'
    """

    task: str
    pipeline: list[dict[str, Any]]
    classes: list[str] = field(default_factory=list)
    reader: RecordingReader = field(default_factory=RecordingReader)
    radius: float | None = None
    unconverted: str | None = None
    profile: DataProfile | None = None
    calibration: Calibration | OutdatedCalibration | None = None
    scene: SceneSettings | None = None
    label_ids: list[list[int]] | None = None
    learned_from: Any = None

    @property
    def label_map(self) -> LabelMap:
        """Without ``label_ids``, a class's number is its name if all names are, else its place."""
        ids: Any = self.label_ids
        if ids is None:
            is_numbered = all(name.isdecimal() for name in self.classes)
            ids = list(map(int, self.classes)) if is_numbered else range(len(self.classes))
        return LabelMap(self.classes, ids)

    @classmethod
    def from_checkpoint_meta(
        cls, meta: Mapping[str, Any], task: str, point_features: int, radius: float | None
    ) -> 'ModelSpec':
        """From a checkpoint's ``meta``, and what its model says of itself."""
        dataset, unconverted = meta.get('dataset_meta') or {}, None
        pipeline, classes = meta.get('test_pipeline') or [], meta.get('classes') or []
        if not all(isinstance(step, dict) for step in pipeline):
            raise ValueError('its test pipeline is damaged')
        if any(step.get('type') == 'SelectChannels' for step in pipeline):
            point_features = 0  # The model's channels then say nothing of the data's.
        if (settings := dataset.get('reader')) is None:
            unnamed = [f'{UNNAMED}{4 + place}' for place in range(point_features)]
            settings = {'channels': dataset.get('channels') or unnamed}
            unconverted = None if dataset.get('synthetic') else str(dataset.get('dataset'))
        reader = _stored_reader(settings)
        return cls(
            task,
            pipeline,
            classes,
            reader,
            radius,
            unconverted,
            profile=_stored_profile(meta.get('profile'), reader),
            calibration=Calibration.from_stored(meta.get('calibration')),
            scene=_stored_scene(dataset.get('scene')),
            label_ids=_stored_ids(dataset.get('label_ids')),
            learned_from=meta.get('learned_from'),
        )

    @classmethod
    def from_json(cls, text: str) -> 'ModelSpec':
        """The reverse of :meth:`to_json`."""
        values = dict(json.loads(text))
        if (version := values.pop('version')) > FORMAT_VERSION:
            raise ValueError(
                f'its spec has version {version}, and this release reads up to {FORMAT_VERSION}. '
                'Upgrade fourdet'
            )
        if version == 1:
            values['pipeline'] = upgrade_pipeline(values['pipeline'])
        reader = _stored_reader(values['reader'])
        profile = _stored_profile((values.get('profile') or {}).get('ranges'), reader)
        values['calibration'] = Calibration.from_stored(values.get('calibration'))
        values['scene'] = _stored_scene(values.get('scene'))
        values['label_ids'] = _stored_ids(values.get('label_ids'))
        return cls(**{**values, 'reader': reader, 'profile': profile})

    def to_json(self) -> str:
        """The spec, with its format's version."""
        values = {'version': FORMAT_VERSION, **dataclasses.asdict(self)}
        return json.dumps(values, ensure_ascii=False)


def _stored_profile(ranges: Any, reader: RecordingReader) -> DataProfile | None:
    return DataProfile.from_stored(ranges, len(reader.channels)) if ranges else None


def _stored_ids(label_ids: Any) -> list[list[int]] | None:
    try:
        return None if label_ids is None else [list(map(int, ids)) for ids in label_ids]
    except (TypeError, ValueError) as error:
        raise ValueError(f'its label_ids are damaged ({error})') from error


def _stored_scene(settings: Any) -> SceneSettings | None:
    try:
        return None if settings is None else SceneSettings.from_settings(settings)
    except (FourdetError, TypeError) as error:
        raise ValueError(f'its scene settings are damaged ({error})') from error


def _stored_reader(settings: Any) -> RecordingReader:
    try:
        return RecordingReader.from_settings(settings)
    except (FourdetError, TypeError, ValueError) as error:
        raise ValueError(f'its reader is damaged ({error})') from error
