"""Decides which statistics of an input are unlike the training data's, and words the advice."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

# A statistic differs if it lies outside its training range by at least this factor.
_TOLERANCE = {
    'size': 1.5, 'extent': 1.5, 'reach': 1.5, 'fps': 1.5, 'points': 2.0, 'spacing': 2.0,
    'area': 2.5, 'spread': 3.0, 'frames': 2.0, 'motion': 4.0,
}  # fmt: skip
# The factor grows for a statistic that varied widely in training, up to these limits.
_WIDEST_TOLERANCE, _WIDEST_SIZE_TOLERANCE = 4.0, 8.0
# Rooms and streets vary more in size than subjects do.
_SCENE_SIZE_TOLERANCE = 2.5
_MIN_SKEW_SLACK = 0.03
# Differences in these directions do not harm a model, and are not reported.
_HARMLESS = {('reach', 'low'), ('frames', 'high'), ('motion', 'high')}
# A difference becomes a fault at this multiple of its tolerance. Other statistics only warn.
_FAULT_AT = {'size': 1.0, 'place': 3.0, 'level': 3.0, 'spread': 2.0}
# A few training videos say little about the next one, so the multiples above are raised for small
# training sets. With this many videos, they are doubled.
_FEW_VIDEOS = 4
# The number of training videos to assume for a profile that does not store it.
_VIDEOS_IF_UNKNOWN = 16
# In frames with fewer points than this, a channel may well be constant, as a radar's speeds are.
_SPARSE_FRAME_POINTS = 64

_FIX_UNIT = 'Use the unit and the axes of the training data: see --scale, --axes and --intrinsics'
_FIX_CLUTTER = 'Crop to the subject with --bounds, or with --scene if the sensor is fixed'
# For each statistic, the start of the message and the advice that ends it.
_WORDING = {
    'size': ('its size is', _FIX_UNIT),
    'extent': ('its extent along {axis} is', _FIX_UNIT),
    'place': ('its middle along {axis} is', _FIX_UNIT),
    'skew': ('the skew of its points along {axis} is', 'If that axis is reversed, give --axes'),
    'frames': (
        'its number of non-empty frames is',
        'Give a recording of a whole action. If the file is a table, see --frame-column',
    ),
    'motion': ('the distance that its outline moves is', 'Check that the sensor was not frozen'),
    'reach': ('the distance from its middle to its farthest points is', _FIX_CLUTTER),
    'points': ('its number of points per frame is', "Check the sensor's resolution and --bounds"),
    'spacing': ('the spacing of its points is', _FIX_UNIT),
    'area': ('the area that its points cover is', _FIX_UNIT),
    'fps': ('its frame rate is', 'Check the unit of its timestamps, or give --fps'),
}


class Difference(NamedTuple):
    """One way in which an input is unlike the training data.

    Attributes:
        text: A message that says what differs and what to do about it.
        is_fault: Whether the difference is so large that the model's answer would be wrong.
    """

    text: str
    is_fault: bool = False


def find_differences(
    measured: Mapping[str, np.ndarray],
    ranges: Mapping[str, Any],
    channels: Sequence[str],
    ignored: Collection[str],
    is_scene: bool,
    at_usual_distance: bool,
) -> dict[str, Difference]:
    """Compare an input's statistics with their ranges in the training data.

    Args:
        measured: The input's statistics, by name.
        ranges: The ``ranges`` of the training data's ``DataProfile``.
        channels: The names of the channels.
        ignored: The names of the statistics and channels that the model does not depend on.
        is_scene: Whether the videos show rooms or streets, and not single subjects.
        at_usual_distance: Whether the input is as far from the sensor as the training subjects
            were, which shows that its unit is right.

    Returns:
        The differences, each under the name of its statistic or channel.
    """
    limits = _FAULT_AT if 'size' in ranges else {'extent': 1 + is_scene, **_FAULT_AT}
    caution = 1 + _FEW_VIDEOS / ranges.get('videos', [[_VIDEOS_IF_UNKNOWN]])[0][0]
    found: dict[str, Difference] = {}
    for name, index, side, excess in _out_of_range(measured, ranges, is_scene):
        if name in ('level', 'spread'):
            kind, subject = channels[index], f'the {name} of its channel {channels[index]} is'
            advice = 'Check its unit, and the names and the order of --channels'
        else:
            kind, (subject, advice) = name, _WORDING[name]
            subject = subject.format(axis='xyz'[index])
        if name in ('size', 'extent') and side == 'high' and not is_scene:
            advice += f'. {_FIX_CLUTTER}'
        if kind in ignored or (name, side) in _HARMLESS:
            continue
        if (name, side) == ('spread', 'low') and measured['points'][0] < _SPARSE_FRAME_POINTS:
            continue
        low, high = np.array(ranges[name])[:, index]
        values = (
            f'{measured[name][index]:.4g}, and in the training data {low:.4g} was the lowest value '
            f'and {high:.4g} the highest'
        )
        if (name, side) == ('size', 'low') and at_usual_distance:
            excess /= 2  # The unit is right, so the subject may just be partly hidden.
        is_fault = excess > caution * limits.get(name, np.inf)
        if kind not in found or is_fault > found[kind].is_fault:
            found[kind] = Difference(f'{subject} {values}. {advice}', is_fault)
    # A wrong size or extent also changes these statistics. Report them only if they are the sole
    # reason to refuse the input.
    implied = ['reach', 'spacing', 'area', 'place', 'motion', 'skew']
    implied = [*implied, 'extent'] if 'size' in found else implied * ('extent' in found)
    is_refused = any(found[kind].is_fault for kind in found.keys() - implied)
    return {
        kind: difference
        for kind, difference in found.items()
        if kind not in implied or (difference.is_fault and not is_refused)
    }


def _out_of_range(
    measured: Mapping[str, np.ndarray], ranges: Mapping[str, Any], is_scene: bool
) -> Iterator[tuple[str, int, str, float]]:
    """Yield the values that are outside their training range by more than the tolerance.

    Yields:
        The statistic's name, the index of the axis or channel, ``'low'`` or ``'high'``, and the
        distance from the range as a multiple of the tolerance.
    """
    tiny = np.finfo(np.float32).tiny
    for name in (name for name in measured if name in ranges):
        (low, high), values = np.array(ranges[name]), measured[name]
        if name in _TOLERANCE:  # Compare these as ratios, on a log scale.
            low, high, values = (np.log(np.maximum(x, tiny)) for x in (low, high, values))
            # A statistic that varies widely in training will vary even more in new videos.
            slack, bounds = (high - low) / 2, (_TOLERANCE[name], _WIDEST_TOLERANCE)
            if name == 'fps':
                # Some datasets resample each video to a fixed length, which varies the frame rate.
                slack = 2 * slack
            elif name == 'size':  # The stored range covers only the middle 90% of the videos.
                least = _SCENE_SIZE_TOLERANCE if is_scene else _TOLERANCE[name]
                slack, bounds = 3 * slack, (least, _WIDEST_SIZE_TOLERANCE)
            # A statistic that came close to 0 in training gets no lower limit.
            low = (
                np.where(slack > np.log(bounds[1]), -np.inf, low)
                if name not in ('size', 'fps')
                else low
            )
            slack = np.clip(slack, *np.log(bounds))
        elif name in ('place', 'level'):
            width = ranges.get('extent' if name == 'place' else 'spread', [0, 0])[1]
            slack = np.maximum(high - low, width)
        elif name == 'skew':
            # Skew only reveals a reversed axis if it had the same sign in all training videos.
            slack = np.maximum((high - low) / 2, _MIN_SKEW_SLACK)
            slack = np.where((low * high > 0) & (values * low < 0), slack, np.inf)
        else:
            continue
        excess = np.maximum(low - values, values - high) / np.maximum(slack, tiny)
        for index in np.flatnonzero(excess > 1).tolist():
            yield name, index, 'low' if values[index] < low[index] else 'high', excess[index]
