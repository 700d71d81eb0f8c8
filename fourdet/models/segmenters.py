"""Segmentation: one label a frame, or one a point."""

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
    """Action segmentation: ``[B, T, classes]`` logits.

    It takes the arguments of :class:`SupervisedModel`, with a ``FrameHead``. A frame gets the
    logits of its nearest anchor frame.

    Example:
        >>> model = MODELS.build(load_config('demo/pptr-tiny_figures-joined').model)
        >>> model(torch.randn(2, 24, 256, 3)).shape
        torch.Size([2, 24, 6])
    """

    task = 'action-segmentation'
    label_field, accuracy_name = 'gt_frame_labels', 'frame_accuracy'

    def output(self, clip: Clip) -> Tensor:
        logits, length = super().output(clip), clip.points.shape[1]
        if logits.ndim != 3:
            raise FourdetError('ActionSegmenter needs a head that scores frames: FrameHead.')
        stride = anchor_stride(self.embedder, length, logits.shape[1])
        nearest = (torch.arange(length, device=logits.device) + (stride - 1) // 2) // stride
        return logits.index_select(1, nearest.clamp(max=logits.shape[1] - 1))

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        scores = self._finite_output(clip, samples).softmax(dim=-1).cpu()
        for sample, score in zip(samples, scores, strict=True):
            sample.pred_frame_scores = score
        return samples


@MODELS.register_module()
class SemanticSegmenter(SupervisedModel):
    """Semantic segmentation: ``[B, T, N, classes]`` logits.

    It takes the arguments of :class:`SupervisedModel`, with a ``UNetEmbedder``, a ``UNetDecoder``,
    a ``PointHead`` and no mask. With a ``ScanEmbedder``, only its anchor frames get logits.

    Example:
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
            raise FourdetError('SemanticSegmenter needs every token: set model.mask=None.')

    def _run_backbone(self, tokens: Tokens) -> Tokens:
        # The decoder needs the full grid in its original order.
        return super()._run_backbone(tokens).aligned_with(tokens)

    def _true_labels(self, sample: ClipSample) -> Tensor:
        return super()._true_labels(sample)[:: self.embedder.temporal_stride]

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        predicted = self._finite_output(clip, samples).argmax(dim=-1).cpu()
        for sample, labels in zip(samples, predicted, strict=True):
            sample.pred_point_labels = labels
            if len(labels) < len(sample.get(self.label_field, ())):  # Metrics pair them up.
                sample.gt_point_labels = self._true_labels(sample)
        return samples
