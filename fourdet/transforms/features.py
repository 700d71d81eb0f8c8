"""Steps that choose and scale the ``[T, N, F]`` channels beside x, y and z."""

from collections.abc import Sequence

import numpy as np

from fourdet.errors import FourdetError

from .clip_data import ClipData
from .step import FeatureScaling, Step, register_step


@register_step
class SelectChannels(Step):
    """Give the model these channels, in this order. One that the data lacks is all zeros.

    With it, datasets of different sensors can feed one model. It goes after ``NormalizeFeatures``,
    so that zero is a typical value.

    Args:
        names: The model's channels. An empty list leaves x, y and z alone.

    Example:
        >>> step = SelectChannels(names=['doppler', 'intensity'])
    """

    def __init__(self, names: Sequence[str]) -> None:
        if isinstance(names, str) or len(set(names)) != len(names):
            raise FourdetError(f'names must be a list of different channels, got {names!r}.')
        self.names = self.selected_channels = tuple(names)

    def apply(self, clip: ClipData) -> None:
        count = clip.features.shape[-1] if 'features' in clip else 0
        if count != len(clip.channels):
            raise FourdetError(
                f'SelectChannels goes by name, and the {count} channels of the clip are named '
                f'{list(clip.channels)}. Give the dataset a name for each in its `channels`.'
            )
        features = np.zeros((*clip.points.shape[:2], len(self.names)), np.float32)
        for place, name in enumerate(self.names):
            if name in clip.channels:
                features[..., place] = clip.channel(name)
        clip.features, clip.channels = features, self.names
        if not self.names:
            del clip['features']


@register_step
class AddSizeChannels(Step):
    """Give each point two more channels: its frame's ``point_count`` and the clip's ``seconds``.

    Sampling hides both. Yet a radar's number of points says how much moves, and the duration tells
    a gesture from a long stretch of other motion. This goes right before ``SamplePoints``.

    Example:
        >>> clip = ClipData(frames=[np.ones((3, 3))] * 2, timestamps=[0, 0.5], channels=())
        >>> AddSizeChannels()(clip).frames[0][0].tolist()
        [1.0, 1.0, 1.0, 3.0, 0.5]
    """

    added_channels = ('point_count', 'seconds')

    def apply(self, clip: ClipData) -> None:
        counts = np.array([len(frame) for frame in clip.frames])
        points = np.concatenate(clip.frames)
        sizes = np.empty((len(points), 2), points.dtype)
        sizes[:, 0], sizes[:, 1] = counts.repeat(counts), np.ptp(clip.timestamps)
        clip.frames = np.split(np.hstack([points, sizes]), counts.cumsum()[:-1])
        clip.channels = (*clip.channels, *self.added_channels)


@register_step
class RandomFeatureScale(Step):
    """Scale each channel of ``features`` by a random factor, for a whole clip.

    Args:
        factor: The largest factor, at least 1. Draws are log-uniform from 1 / factor to factor.

    Example:
        >>> step = RandomFeatureScale(factor=1.5)
    """

    def __init__(self, factor: float) -> None:
        if factor < 1:
            raise FourdetError(f'factor must be at least 1, got {factor}.')
        self.factor = factor

    def apply(self, clip: ClipData) -> None:
        exponents = clip.rng.uniform(-1, 1, clip.features.shape[-1])
        clip.features = clip.features * np.float32(self.factor**exponents)


@register_step
class NormalizeFeatures(Step):
    """Take each of the ``[T, N, F]`` ``features`` to asinh((x - center) / scale).

    That is linear near the centre, and tames the long tails that intensities have.

    Args:
        center, scale: A typical value and a typical spread for each channel.
        relative: The channels, counted from 0, from which the clip's median is then subtracted. An
            intensity then hardly depends on the sensor's gain or on the distance.
        limit: Last, clamp to ± this, against a sensor's garbage values.

    Example:
        >>> step = NormalizeFeatures(center=[0, 200], scale=[0.5, 80], relative=[1])
    """

    def __init__(
        self,
        center: Sequence[float],
        scale: Sequence[float],
        relative: Sequence[int] = (),
        limit: float | None = None,
    ) -> None:
        self.center, self.scale = np.array(center, np.float32), np.array(scale, np.float32)
        if self.center.shape != self.scale.shape or not (self.scale > 0).all():
            raise FourdetError('center and scale need one number a channel, and scales above 0.')
        if not set(relative) <= set(range(self.center.size)) or (limit is not None and limit <= 0):
            raise FourdetError(
                f'relative must list channels from 0 to {self.center.size - 1}, and limit must be '
                f'above 0, got {relative} and {limit}.'
            )
        self.relative, self.limit = relative, limit
        self.feature_scaling = FeatureScaling(
            tuple(np.ravel(center).tolist()),
            tuple(np.ravel(scale).tolist()),
            tuple(relative),
            limit,
        )

    def apply(self, clip: ClipData) -> None:
        channels = clip.features.shape[-1] if 'features' in clip else 0
        if channels != self.center.size:
            raise FourdetError(
                f'The points have {channels} channels beside xyz, and NormalizeFeatures has '
                f"{self.center.size}. Give it a center and a scale for each of the reader's."
            )
        features = np.arcsinh((clip.features - self.center) / self.scale)
        for channel in self.relative:
            features[..., channel] -= np.median(features[..., channel])
        clip.features = features.clip(-self.limit, self.limit) if self.limit else features
