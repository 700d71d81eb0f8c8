"""Segmentation models, which predict a label for each frame or for each point."""

from typing import Any

import torch
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.registry import MODELS
from fourdet.structures import Clip, ClipSample, Tokens

from .embedders.base import anchor_stride
from .supervised import SupervisedModel


@MODELS.register_module()
class ActionSegmenter(SupervisedModel):
    """A model for action segmentation, which predicts a label for each frame.

    It takes the arguments of ``SupervisedModel``, and needs a head such as ``FrameHead``.

    Examples:
        >>> model = MODELS.build(load_config('demo/pptr-tiny_figures-joined').model)
        >>> model(torch.randn(2, 24, 256, 3)).shape
        torch.Size([2, 24, 6])
    """

    task = 'action-segmentation'
    label_field, accuracy_name = 'gt_frame_labels', 'frame_accuracy'

    def output(self, clip: Clip) -> Tensor:
        """Return ``[B, T, classes]`` logits. Each frame gets those of its nearest anchor frame."""
        logits, length = super().output(clip), clip.points.shape[1]
        if logits.ndim != 3:
            raise FourdetError(
                'ActionSegmenter needs a model.head that classifies each frame, such as FrameHead.'
            )
        stride = anchor_stride(self.embedder, length, logits.shape[1])
        nearest = (torch.arange(length, device=logits.device) + (stride - 1) // 2) // stride
        return logits.index_select(1, nearest.clamp(max=logits.shape[1] - 1))

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        """Set each sample's ``pred_frame_scores`` to ``[T, classes]`` probabilities."""
        scores = self._finite_output(clip, samples).softmax(dim=-1).cpu()
        for sample, score in zip(samples, scores, strict=True):
            sample.pred_frame_scores = score
        return samples


@MODELS.register_module()
class SemanticSegmenter(SupervisedModel):
    """A model for semantic segmentation, whose output is ``[B, T, N, classes]`` logits.

    It takes the arguments of ``SupervisedModel``. Use it with a ``UNetEmbedder`` or
    ``ScanEmbedder``, a ``UNetDecoder``, a ``PointHead`` and no mask. With a ``ScanEmbedder``, only
    the anchor frames get logits.

    Examples:
        >>> model = MODELS.build(load_config('demo/p4t-tiny_scenes').model)
        >>> model(torch.randn(2, 3, 256, 3), features=torch.rand(2, 3, 256, 3)).shape
        torch.Size([2, 3, 256, 4])

    Paper:
        Fan, Yang and Kankanhalli, 2021. Point 4D Transformer Networks for Spatio-Temporal Modeling
        in Point Cloud Videos.
        https://openaccess.thecvf.com/content/CVPR2021/html/Fan_Point_4D_Transformer_Networks_for_Spatio-Temporal_Modeling_in_Point_Cloud_CVPR_2021_paper.html
    """

    task = 'semantic-segmentation'
    label_field, accuracy_name = 'gt_point_labels', 'point_accuracy'

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.mask is not None:
            raise FourdetError(
                'SemanticSegmenter needs every token, so it cannot use a mask. Set model.mask=None.'
            )

    def _run_backbone(self, tokens: Tokens) -> Tokens:
        # The decoder needs the full grid in its original order.
        return super()._run_backbone(tokens).aligned_with(tokens)

    def _true_labels(self, sample: ClipSample) -> Tensor:
        return super()._true_labels(sample)[:: self.embedder.temporal_stride]

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        """Set each sample's ``pred_point_labels`` to ``[L, N]`` classes for its anchor frames."""
        predicted = self._finite_output(clip, samples).argmax(dim=-1).cpu()
        for sample, labels in zip(samples, predicted, strict=True):
            sample.pred_point_labels = labels
            # Metrics compare the two frame by frame, so keep only the true labels of the anchor
            # frames.
            if len(labels) < len(sample.get(self.label_field, ())):
                sample.gt_point_labels = self._true_labels(sample)
        return samples
