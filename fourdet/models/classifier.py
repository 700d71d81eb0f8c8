"""Action recognition: one label a clip."""

from typing import Any

import torch
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.registry import MODELS
from fourdet.structures import Clip, ClipSample

from .supervised import SupervisedModel


@MODELS.register_module()
class Classifier(SupervisedModel):
    """Action recognition: ``[B, classes]`` logits.

    Args:
        head, neck, freeze_encoder, mask: As in :class:`SupervisedModel`.
        splice: The share of training batches in which each clip takes a random run of frames from
            another clip, and as much of its label. This is CutMix in time.
        kwargs: ``embedder``, ``backbone`` and the other arguments of :class:`ClipModel`.

    Example:
        >>> model = MODELS.build(load_config('p4transformer/p4t-tiny_msr').model)
        >>> model(torch.randn(2, 24, 256, 3)).shape
        torch.Size([2, 20])
    """

    label_field, accuracy_name = 'gt_label', 'clip_accuracy'

    def __init__(
        self,
        head: dict,
        neck: dict | None = None,
        freeze_encoder: bool = False,
        mask: dict | None = None,
        splice: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(head, neck, freeze_encoder, mask, **kwargs)
        if not 0 <= splice <= 1:
            raise FourdetError(f'model.splice must be between 0 and 1, got {splice}.')
        self.splice = splice

    def loss(self, clip: Clip, samples: list[ClipSample]) -> dict[str, Tensor]:
        if not (self.splice and self.training and torch.rand(()) < self.splice):
            return super().loss(clip, samples)
        spliced, share = _splice(clip)
        logits = self.output(spliced).float()
        own, other = (
            self._loss_and_accuracy(logits, s) for s in (samples, samples[-1:] + samples[:-1])
        )
        return {name: own[name].lerp(other[name], share) for name in own}

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        scores = self._finite_output(clip, samples).softmax(dim=1).cpu()
        for sample, score in zip(samples, scores, strict=True):
            sample.set_data({'pred_score': score, 'pred_label': int(score.argmax())})
        return samples


def _splice(clip: Clip) -> tuple[Clip, float]:
    """Each clip with a run of frames from the clip before it, and that run's share of them."""
    frames = clip.points.shape[1]
    start, stop = sorted(torch.randint(frames + 1, (2,)).tolist())

    def mix(values: Tensor) -> Tensor:
        return values.slice_scatter(values[:, start:stop].roll(1, 0), 1, start, stop)

    features = None if clip.features is None else mix(clip.features)
    return Clip(mix(clip.points), clip.timestamps, features), (stop - start) / frames
