"""Pre-training: a model learns without labels, and gives a feature vector for a recording."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Recording

from .base import Recipe, Sample, Task

if TYPE_CHECKING:
    from ..predictor import Predictor


class Embedding(Task):
    """Computes a video's ``[C]`` feature as the mean over its clips, scaled to length 1."""

    name, prediction, output_name = 'embedding', 'feature', 'embedding'
    config_name = 'pretraining'
    metric = {'type': 'FeatureProbe'}
    recipe = Recipe(
        'pretraining.jinja', encoder_template='pretraining.jinja', most_epochs=20, is_default=True
    )
    picture = 'reconstruction'

    def from_output(self, output: np.ndarray) -> np.ndarray:
        return output

    def merge(self, samples: Iterable[Sample]) -> np.ndarray:
        mean = super().merge(samples)
        return (mean / max(float(np.linalg.norm(mean)), 1e-12)).astype(np.float32)

    def check_can_answer(self, predictor: 'Predictor') -> NoReturn:
        raise FourdetError(
            f'{predictor.backend.path} is pre-trained only, so it has no classes to predict. '
            'Fine-tune it with `fourdet train --load-from`, or compute its features with '
            '`fourdet embed`.'
        )

    def answer(self, recording: Recording, predictor: 'Predictor') -> dict[str, Any]:
        self.check_can_answer(predictor)
