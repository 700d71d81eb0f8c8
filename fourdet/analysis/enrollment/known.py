"""The features of known motions that a checkpoint stores, as counterexamples for enrolment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fourdet.engine.last_layer import MOST_STORED, last_layer, sample_to_store
from fourdet.errors import FourdetError
from fourdet.runtime import Inferencer
from fourdet.runtime.backends import Batch
from fourdet.spec.model import ModelSpec

from ..classifiers import predicts_class

_SHARE_FROM_CALIBRATION = 1 / 3


@contextmanager
def noting_features(inferencer: Inferencer) -> Iterator[list[Tensor]]:
    """Collect one ``[C]`` input of the classifier's last layer from each action that it classifies.

    The list stays empty if the model does not support enrolment.
    """
    features: list[Tensor] = []
    layer = None
    with suppress(FourdetError):
        layer = last_layer(inferencer.predictor)
    if layer is None or not predicts_class(inferencer.predictor.task):
        yield features
        return
    backend = inferencer.predictor.backend
    predict = backend.predict

    # A stream also rates many windows that are no actions, but it does not `predict` for those.
    def noting_predict(batch: Batch) -> np.ndarray:
        with layer.register_forward_pre_hook(lambda _, x: features.append(x[0][0].half().cpu())):
            return predict(batch)

    backend.predict = noting_predict  # type: ignore[method-assign]
    try:
        yield features
    finally:
        del backend.predict


def with_calibration_features(
    spec: ModelSpec, streamed: Sequence[Tensor], path: str | Path
) -> Tensor | None:
    """Add a sample of the streamed motions' ``[C]`` features to those that a checkpoint stores."""
    if not streamed:
        return spec.known_features
    features = torch.stack(list(streamed))
    if not len(stored := stored_features(spec, features.shape[1], path)):
        return sample_to_store(features)
    # The stored ones come from many people, and protect the known classes better than a few do.
    added = sample_to_store(features, int(_SHARE_FROM_CALIBRATION * MOST_STORED))
    return sample_to_store(torch.cat([stored, added]))


def stored_features(spec: ModelSpec, width: int, path: str | Path) -> Tensor:
    """Return a checkpoint's ``[n, width]`` features of known motions. There may be none."""
    features = torch.empty(0, width) if spec.known_features is None else spec.known_features
    fits = isinstance(features, Tensor) and features.shape[1:] == (width,)
    if not (fits and features.isfinite().all()):
        raise FourdetError(f'{path} is damaged: its meta.known_features do not fit its head.')
    return features.double()
