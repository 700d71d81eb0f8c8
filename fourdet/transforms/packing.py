"""A pipeline's last step."""

from typing import Any

import numpy as np
import torch

from fourdet.registry import TRANSFORMS
from fourdet.structures import ClipSample

_SAMPLE_FIELDS = {
    'frame_indices': 'frame_indices',
    'frame_labels': 'gt_frame_labels',
    'video_labels': 'gt_video_labels',
    'point_labels': 'gt_point_labels',
    'stored_labels': 'gt_stored_labels',
    'nearest_sample': 'nearest_sample',
}


@TRANSFORMS.register_module()
class PackClip:
    """Emit a model's arguments: ``points``, ``timestamps``, any ``features``, ``data_samples``."""

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        arrays: dict[str, Any] = {
            key: results[key] for key in ('points', 'features') if key in results
        }
        arrays['timestamps'] = results['timestamps'] - results['timestamps'][0]
        packed = {
            key: torch.from_numpy(np.ascontiguousarray(array, np.float32))
            for key, array in arrays.items()
        }
        sample = ClipSample(metainfo=results.get('meta'))
        if results.get('label') is not None:
            sample.gt_label = results['label']
        if 'frame_labels' in results:
            results = {**results, 'video_labels': results['video'].frame_labels}
        for key, field in _SAMPLE_FIELDS.items():
            if key in results:
                sample.set_field(torch.from_numpy(np.array(results[key], np.int64)), field)
        if 'video' in results:
            sample.set_metainfo({'video_length': len(results['video'])})
        return {**packed, 'data_samples': sample}
