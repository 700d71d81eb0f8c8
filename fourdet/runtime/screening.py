"""Compares an input with the model's training data, before the model sees it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fourdet.checks.model_fit import radius_problem
from fourdet.checks.orientation import Shape, axes_of
from fourdet.checks.profile import UNIT_FACTORS, DataProfile, Difference, shapes_of, stray_points
from fourdet.io import Recording, RecordingReader, Video
from fourdet.io.settings import flag

from .predictor import Predictor

# Without a profile, a scale is a fault if the model's radius misses it by this factor.
_WRONG_RADIUS = 30.0
_HOW_TO_INSIST = 'To get an answer anyway, give --insist (insist=True in Python)'


class InputWarning(UserWarning):
    """An input is unlike the training data. Its result has the same text."""


class Screening(NamedTuple):
    """What the comparison found.

    Attributes:
        rows: Of the points that the model should see.
        found: A sentence for each kind of difference.
        faults: The kinds that rule out an answer.
        scale: The factor that brings the points into the model's unit.
    """

    rows: np.ndarray
    found: dict[str, str]
    faults: frozenset[str] = frozenset()
    scale: float = 1.0

    def apply(self, video: Video) -> Video:
        """The video as the model should see it."""
        kept = video if len(self.rows) == len(video.points) else video.keep_rows(self.rows)
        return scaled(kept, self.scale)

    def notes(self, word: Callable[[str, str], str], insist: bool) -> dict[str, Any]:
        """A result's ``warnings`` and ``refused``, where it has any.

        Args:
            word: Makes a message of a kind and its sentence.
            insist: Faults are only warned of.
        """
        notes: dict[str, Any] = {} if self.scale == 1 else {'scale': self.scale}
        for kind, text in self.found.items():
            if kind == 'empty':  # There is nothing to insist on.
                notes.setdefault('refused', []).append(word(kind, text))
            elif kind in self.faults and not insist:
                notes.setdefault('refused', []).append(word(kind, f'{text}. {_HOW_TO_INSIST}'))
            else:
                notes.setdefault('warnings', []).append(word(kind, text))
        return notes

    def converted(self, factor: float) -> 'Screening':
        """The same, with the news that the points were multiplied by this factor."""
        news = (
            "the coordinates are in another unit than the model's, and were multiplied by "
            f'{factor:g}. --scale does that without a warning'
        )
        return self._replace(found={'unit': news} | self.found, scale=factor)

    @property
    def is_clean(self) -> bool:
        """Whether its geometry is like the training data's, as it must be after a conversion."""
        return not (self.faults or self.found.keys() & {'size', 'extent', 'place', 'reach'})


def scaled(video: Video, factor: float) -> Video:
    """The video with its coordinates multiplied."""
    if factor == 1:
        return video
    points = np.array(video.points)
    points[:, :3] *= factor
    centers = None if video.centers is None else video.centers * factor
    return dataclasses.replace(video, points=points, centers=centers)


def rows_without_strays(video: Video, predictor: 'Predictor') -> np.ndarray:
    """The rows of the video's points that the model should see."""
    ordered, relative = predictor.in_model_order(video), _relative_channels(predictor)
    any_unit = predictor.pipeline.normalizes_subject
    return np.flatnonzero(~stray_points(ordered, predictor.spec.profile, relative, any_unit))


def _relative_channels(predictor: 'Predictor') -> list[int]:
    """The channels from which the pipeline subtracts the clip's median, so that any level fits."""
    return [place for scaling in predictor.pipeline.feature_scalings for place in scaling.relative]


def has_model_bounds(predictor: 'Predictor') -> bool:
    """Whether the reader crops by the model's own bounds, which are in the model's unit."""
    bounds, stored = predictor.reader.bounds, predictor.spec.reader.bounds
    return bounds is not None and list(bounds) == list(stored or ())


def may_convert(predictor: 'Predictor') -> bool:
    """False once the caller has stated a scale."""
    return predictor.reader.scale == predictor.spec.reader.scale


def screen_and_convert(video: Video, predictor: 'Predictor') -> Screening:
    """As :func:`screen`, but in the model's unit if a power of ten is all that is wrong."""
    screening, profile = screen(video, predictor), predictor.spec.profile
    # Points that were cropped in the wrong unit cannot be put right afterwards.
    if profile and 'size' in screening.found and may_convert(predictor):
        factor = (
            None if has_model_bounds(predictor) else profile.unit_factor(shapes(video, predictor))
        )
        if factor and (again := screen(scaled(video, factor), predictor)).is_clean:
            return again.converted(factor)
    return screening


def screen(video: Video, predictor: 'Predictor') -> Screening:
    """Compare a video that has points with the training data."""
    kept, total = rows_without_strays(video, predictor), len(video.points)
    cleaned = video.keep_rows(kept) if len(kept) < total else video
    if profile := predictor.spec.profile:
        found = _compare(cleaned, profile, predictor)
    else:
        found = _check_radius(cleaned, predictor)
    found |= _check_sequence(video, predictor)
    if (strays := total - len(kept)) and not _expects_strays(predictor):
        found['strays'] = Difference(
            f'{strays:,} of its {total:,} points lie far beyond the rest, and are left '
            'out. --bounds does that without a warning'
        )
    faults = frozenset(kind for kind, difference in found.items() if difference.is_fault)
    return Screening(kept, {kind: x.text for kind, x in found.items()}, faults)


def _expects_strays(predictor: 'Predictor') -> bool:
    """Whether the pipeline itself drops far points and clips channels, as a radar's does."""
    pipeline = predictor.pipeline
    return pipeline.drops_far_points and any(scaling.limit for scaling in pipeline.feature_scalings)


def shapes(video: Video, predictor: 'Predictor') -> list[Shape]:
    """Those of the stretches between the video's pauses."""
    return shapes_of(predictor.in_model_order(video), predictor.reader.pieces(video))


def _takes_actions(predictor: 'Predictor') -> bool:
    return predictor.task.labelled in ('videos', None)


def _compare(video: Video, profile: DataProfile, predictor: 'Predictor') -> dict[str, Difference]:
    spec, is_scene = predictor.spec, predictor.task.labelled == 'points'
    pipeline = predictor.pipeline
    ignored = [spec.reader.channels[place] for place in _relative_channels(predictor)]
    if not _takes_actions(predictor):
        ignored += ['frames', 'motion']
    any_unit, is_centered = pipeline.normalizes_subject, pipeline.centers_points
    has_fixed_place = (has_model_bounds(predictor) or not is_centered) and video.centers is None
    if not has_fixed_place:
        ignored.append('place')
    sizes = np.diff(video.ends, prepend=0)
    (sparsest,), (densest,) = profile.ranges.get('points', [[0], [0]])
    # A model for any distance from the camera has seen frames of many densities.
    fewest = min(densest if any_unit else sparsest, np.median(sizes[sizes > 0]))
    if not pipeline.is_tiled and fewest >= (pipeline.num_points or np.inf):
        ignored += ['points', 'spacing']  # Sampling thins both to the same number.
    if pipeline.ignores_unit:
        ignored += ['size', 'extent', 'place', 'reach', 'spacing', 'area', 'motion']
    own, ordered = shapes(video, predictor), predictor.in_model_order(video)
    found = profile.differences(ordered, own, spec.reader.channels, ignored, is_scene)
    if 'size' in found:
        text = f'{found["size"].text}. {_scale_advice(own, profile, predictor)}'
        found['size'] = found['size']._replace(text=text)
    if own and profile.orientation:
        flattest = int(np.argmin(profile.ranges['extent'][1])) if is_scene else None
        rotation = profile.orientation.correction(own, has_fixed_place, up=flattest)
        if rotation is not None:
            # Without the sensor's direction, it takes a closer look to name the right axes.
            if any_unit and np.trace(closer := profile.orientation.best_fit(own).rotation) < 3:
                rotation = closer
            found.pop('extent', None)
            found['axes'] = Difference(axes_advice(rotation, predictor), is_fault=True)
    return found


def _scale_advice(own: Sequence[Shape], profile: DataProfile, predictor: 'Predictor') -> str:
    estimate = np.sqrt(np.prod(profile.ranges['size'])) / np.median([shape.size for shape in own])
    factor = (profile.unit_factor(own) or estimate) * (predictor.reader.scale or 1)
    return f'If only the unit differs, {flag("scale", float(f"{factor:.2g}"))} seems to fit'


def axes_advice(rotation: np.ndarray, predictor: 'Predictor') -> str:
    axes = axes_of(rotation @ predictor.reader.axes_matrix)
    return (
        f'the points seem to have other axes than the training data. {flag("axes", axes)} seems '
        'to fit, but check that it does not swap left and right'
    )


def _check_sequence(video: Video, predictor: 'Predictor') -> dict[str, Difference]:
    """A model of actions needs frames that differ."""
    if not _takes_actions(predictor) or (predictor.pipeline.num_frames or 1) == 1:
        return {}
    ranges = predictor.spec.profile.ranges if predictor.spec.profile else {}
    if len(video) == 1 and ranges.get('frames', [[2]])[0][0] > 1:
        text = 'there is only one frame. For a table, see --frame-column'
        return {'frames': Difference(text, is_fault=True)}
    is_frozen = all(np.array_equal(video[0], video[frame]) for frame in range(len(video)))
    if is_frozen and ranges.get('motion', [[0]])[0][0] > 0:
        text = 'all frames are the same. Check that the sensor was not frozen'
        return {'motion': Difference(text, is_fault=True)}
    return {}


def _check_radius(video: Video, predictor: 'Predictor') -> dict[str, Difference]:
    """All that can be said of the scale, for a model without a profile."""
    if not (radius := predictor.spec.radius):
        return {}
    piece = video.cut(*predictor.reader.pieces(video)[0])
    if predictor.task.labelled == 'points':  # Its steps may need labels, as CropHalf does.
        piece = dataclasses.replace(piece, point_labels=np.zeros(len(piece.points), np.int16))
    ((inputs, _),) = predictor.clips(piece, most=1)
    if not (problem := radius_problem(inputs['points'][::4], radius, 16)):
        return {}
    text = f'{problem[0]}. Give its lengths in the unit of the training data: see --scale'
    return {'radius': Difference(text, not 1 / _WRONG_RADIUS < problem[1] / radius < _WRONG_RADIUS)}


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


if TYPE_CHECKING:
    from .predictor import Predictor
