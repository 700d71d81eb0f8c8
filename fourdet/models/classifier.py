"""Action recognition, which predicts one label for each clip."""

from typing import Any

import torch
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.registry import MODELS
from fourdet.structures import Clip, ClipSample

from .supervised import SupervisedModel


@MODELS.register_module()
class Classifier(SupervisedModel):
    """A model for action recognition, whose output is ``[B, classes]`` logits.

    Args:
        head: The config of the head, such as ``MaxPoolHead``.
        neck: The config of an optional part between the backbone and the head.
        freeze_encoder: Do not train the embedder and the backbone, as for a linear probe.
        mask: The config of a mask that drops tokens during training.
        splice: The fraction of training batches that use CutMix in time. In such a batch, a random
            range of each clip's frames is replaced by those of another clip, and the labels are
            mixed in the same proportion.
        **kwargs: ``embedder``, ``backbone`` and the other arguments of ``ClipModel``.

    Examples:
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
        """Compute ``loss_class`` and ``clip_accuracy``, splicing the clips in some batches."""
        if not (self.splice and self.training and torch.rand(()) < self.splice):
            return super().loss(clip, samples)
        spliced, share = _splice(clip)
        logits = self.output(spliced).float()
        own, other = (
            self._loss_and_accuracy(logits, s) for s in (samples, samples[-1:] + samples[:-1])
        )
        return {name: own[name].lerp(other[name], share) for name in own}

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        """Set each sample's ``pred_score``, ``[classes]`` probabilities, and its ``pred_label``."""
        scores = self._finite_output(clip, samples).softmax(dim=1).cpu()
        for sample, score in zip(samples, scores, strict=True):
            sample.set_data({'pred_score': score, 'pred_label': int(score.argmax())})
        return samples


def _splice(clip: Clip) -> tuple[Clip, float]:
    """Replace a random range of frames with those of the previous clip in the batch.

    Returns:
        clip: The spliced clips.
        share: The fraction of the frames that were replaced.
    """
    frames = clip.points.shape[1]
    start, stop = sorted(torch.randint(frames + 1, (2,)).tolist())

    def mix(values: Tensor) -> Tensor:
        return values.slice_scatter(values[:, start:stop].roll(1, 0), 1, start, stop)

    features = None if clip.features is None else mix(clip.features)
    return Clip(mix(clip.points), clip.timestamps, features), (stop - start) / frames
