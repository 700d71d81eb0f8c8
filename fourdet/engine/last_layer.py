"""The features that a classifier's last layer reads. Enrolment fits a new class on these."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.runtime.predictor import Predictor
from fourdet.runtime.screening import rows_without_strays

MOST_STORED = 600
"""A checkpoint stores the features of at most this many known motions."""
_BATCH = 32


def last_layer(predictor: Predictor) -> torch.nn.Linear:
    """Return the linear layer in which the model's head ends."""
    layer = getattr(getattr(predictor.backend.model, 'head', None), 'logits', None)
    if not isinstance(layer, torch.nn.Linear) or layer.bias is None:
        raise FourdetError(
            f'Enrolment needs the head of {predictor.backend.path} to end in a linear layer that '
            'is named logits and has a bias.'
        )
    return layer


def sample_to_store(features: Tensor, most: int = MOST_STORED) -> Tensor:
    """Evenly spaced rows of ``[n, C]`` features, in half precision."""
    rows = torch.linspace(0, len(features) - 1, min(len(features), most))
    return features[rows.round().long()].half()


def last_layer_inputs(videos: Iterable[Video], predictor: Predictor) -> Tensor:
    """Compute the ``[videos, C]`` inputs of the head's last layer, for each video's middle clip."""
    layer = last_layer(predictor)
    features = [torch.empty(0, layer.in_features)]
    cleaned = (video.keep_rows(rows_without_strays(video, predictor)) for video in videos)
    clips = (inputs for video in cleaned for inputs, _ in predictor.clips(video, most=1))
    with layer.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0].cpu())):
        while some := list(islice(clips, _BATCH)):
            predictor.backend.predict({key: np.stack([x[key] for x in some]) for key in some[0]})
    if any(part.ndim != 2 for part in features):
        raise FourdetError(
            f'Enrolment needs the head of {predictor.backend.path} to classify one feature vector '
            'for each clip.'
        )
    return torch.cat(features).double()
