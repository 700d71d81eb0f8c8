"""A model's own bounds crop away the very points that would show a wrong unit or wrong axes."""

import dataclasses
from typing import Any

import numpy as np

from fourdet.checks.profile import UNIT_FACTORS
from fourdet.io import Recording, RecordingReader, Video
from fourdet.io.settings import flag

from .predictor import Predictor
from .screening import Screening, axes_advice, has_model_bounds, may_convert, screen, shapes

NOTHING_FOUND = Screening(np.arange(0), {})
# Bounds that keep less than the first share are suspect, and the second shows that points fit.
SUSPECT_SHARE, _FITTING_SHARE = 0.8, 0.9
_OUT_OF_BOUNDS = (
    "all points lie outside the model's bounds. Use the unit and the axes of the training data "
    '(see --scale and --axes), or give other --bounds'
)


def with_scale(reader: RecordingReader, factor: float) -> RecordingReader:
    """The reader, with its coordinates multiplied by a further factor."""
    return (
        reader if factor == 1 else dataclasses.replace(reader, scale=factor * (reader.scale or 1))
    )


def uncropped(reader: RecordingReader) -> RecordingReader:
    """The reader without its bounds."""
    return dataclasses.replace(reader, bounds=None)


def cropping_fault(whole: Video, predictor: Predictor) -> Screening:
    """Whether other axes or another unit would bring an uncropped video within the bounds.

    Bounds that cut a subject out of a room find no fault here, as the room fits them in no way.
    """
    profile = predictor.spec.profile
    if not (profile and profile.orientation and len(whole.points)):
        return NOTHING_FOUND
    if not (own := shapes(whole, predictor)):
        return NOTHING_FOUND
    found, xyz = {}, whole.points[:, :3]
    if factor := profile.unit_factor(own):
        setting = flag('scale', factor * (predictor.reader.scale or 1))
        found['size'] = f"the coordinates are in another unit than the model's. Give {setting}"
        xyz = xyz * factor
    if (rotation := profile.orientation.correction(own, has_fixed_place=True)) is not None:
        found['axes'], xyz = axes_advice(rotation, predictor), xyz @ rotation.T
    low, high = np.reshape(predictor.reader.bounds or (), (3, 2)).T
    fits = ((low <= xyz) & (xyz <= high)).all(axis=1).mean() >= _FITTING_SHARE
    return Screening(np.arange(0), found, frozenset(found)) if fits else NOTHING_FOUND


def read_within_bounds(
    item: Any, timestamps: Any, predictor: Predictor
) -> tuple[Recording, Screening]:
    """The recording, in the model's unit if that is certain, and any conversion or fault."""
    if not has_model_bounds(predictor):
        return predictor.reader.read(item, timestamps), NOTHING_FOUND

    def read(factor: float) -> Recording:
        return with_scale(predictor.reader, factor).read(item, timestamps, may_be_empty=True)

    recording, profile = read(1), predictor.spec.profile
    is_empty = not len(recording.video.points)
    if is_empty and not recording.input_sizes.any():
        predictor.reader.read(item, timestamps)  # It says that the input holds no points.
    if profile and may_convert(predictor):
        own = [] if is_empty else shapes(recording.video, predictor)
        if is_empty or not (profile.is_typical(own) or screen(recording.video, predictor).is_clean):
            fitting = [
                (factor, other)
                for factor in UNIT_FACTORS
                if len((other := read(factor)).video.points)
                and profile.is_typical(shapes(other.video, predictor))
            ]
            if len(fitting) == 1 and screen(fitting[0][1].video, predictor).is_clean:
                return fitting[0][1], NOTHING_FOUND.converted(fitting[0][0])
    fault, is_suspect = NOTHING_FOUND, _kept_share(recording) < SUSPECT_SHARE
    if is_suspect and predictor.task.labelled != 'points':  # A drive is too large to read twice.
        whole = uncropped(predictor.reader).read(item, timestamps, may_be_empty=True)
        fault = cropping_fault(whole.video, predictor)
    if is_empty:
        return recording, fault._replace(found=fault.found | {'empty': _OUT_OF_BOUNDS})
    return recording, fault


def _kept_share(recording: Recording) -> float:
    return len(recording.video.points) / recording.input_sizes.sum()
