"""A new task in one file: rate a recording on a scale, such as how well an exercise was done.

Sort the recordings into folders named 0, 1, 2 and so on, and run:

    fourdet init recordings --import rating_task --task rating --out rating.py
    fourdet train rating.py
    fourdet infer work_dirs/rating new_recording.npy --import rating_task
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from torch import Tensor

from fourdet.io import Recording
from fourdet.models import SupervisedModel
from fourdet.registry import METRICS, MODELS
from fourdet.runtime import Predictor
from fourdet.runtime.tasks import Recipe, Task
from fourdet.structures import Clip, ClipSample


class Rating(Task):
    """Tells every command what is special about the task. Defining the class registers it."""

    name = 'rating'
    prediction = 'pred_rating'  # The field that Rater.predict sets.
    labelled = 'videos'  # Each recording has one label, which here is its folder's name.
    metric = dict(type='RatingError')
    recipe = Recipe('classification.jinja', model=dict(type='Rater'))
    stream_policy = 'actions'  # A stream finds each stretch of motion, and rates it.

    def from_output(self, output: np.ndarray) -> np.ndarray:
        return output  # An exported Rater gives ratings, which need no softmax.

    def answer(self, recording: Recording, predictor: Predictor) -> dict[str, Any]:
        return {'rating': float(self.merge(predictor.predict(recording.video)))}


@MODELS.register_module()
class Rater(SupervisedModel):
    """Gives each grade a probability, and rates a clip with the expected grade."""

    task = 'rating'
    label_field = 'gt_label'

    def output(self, clip: Clip) -> Tensor:
        probabilities = super().output(clip).float().softmax(dim=1)  # [B, grades]
        grades = torch.arange(probabilities.shape[1], device=probabilities.device)
        return (probabilities * grades).sum(dim=1)  # [B]

    def loss(self, clip: Clip, samples: list[ClipSample]) -> dict[str, Tensor]:
        ratings = self.output(clip)
        truth = ratings.new_tensor([sample.gt_label for sample in samples])
        return {'loss_rating': (ratings - truth).square().mean()}

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        for sample, rating in zip(samples, self.output(clip).cpu(), strict=True):
            sample.pred_rating = rating
        return samples


@METRICS.register_module()
class RatingError(BaseMetric):
    """The mean distance between a clip's rating and its true grade."""

    default_prefix = 'rating'

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        self.results += [abs(float(x['pred_rating']) - x['gt_label']) for x in data_samples]

    def compute_metrics(self, results: list[float]) -> dict[str, float]:
        return {'error': float(np.mean(results))}
