"""A pipeline's last step."""

from typing import Any

import numpy as np
import torch

from fourdet.registry import TRANSFORMS
from fourdet.structures import ClipSample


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
        return {**packed, 'data_samples': sample}
