"""The last step of a pipeline, which converts a clip into tensors."""

from typing import Any

import torch

from fourdet.registry import TRANSFORMS
from fourdet.structures import ClipSample
from fourdet.transforms import ClipData


@TRANSFORMS.register_module()
class PackClip:
    """Convert a clip into the model's arguments. This is the last step of a pipeline.

    They are ``points``, ``timestamps``, ``data_samples`` and, if there are channels, ``features``.

    Example:
        >>> pipeline = [dict(type='SpreadFrames', num_frames=8), ..., dict(type='PackClip')]
    """

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        clip = ClipData(results)
        sample, meta = ClipSample(), dict(clip.get('meta') or {})
        if clip.get('label') is not None:
            sample.gt_label = clip['label']
        for name, values in clip.annotations().items():
            sample.set_field(torch.from_numpy(values), name)
        if 'video' in clip:
            meta['video_length'] = len(clip.video)
        if 'channels' in clip:
            meta['channels'] = tuple(clip.channels)
        for name, value in meta.items():  # set_metainfo() is slower, since it makes deep copies.
            sample.set_field(value, name, field_type='metainfo')
        inputs = {name: torch.from_numpy(array) for name, array in clip.model_inputs().items()}
        return {**inputs, 'data_samples': sample}
