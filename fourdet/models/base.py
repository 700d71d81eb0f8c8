"""What all task models share: an encoder, and MMEngine's three modes."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmengine.model import BaseDataPreprocessor, BaseModel
from mmengine.registry import DefaultScope
from torch import Tensor, nn

from fourdet.checks.labels import require_finite
from fourdet.registry import BACKBONES, build_part
from fourdet.structures import Clip, ClipSample, Tokens

from .embedders.base import TokenMask, build_embedder


class _ClipsToDevice(BaseDataPreprocessor):
    """Leaves the data samples on the host, where checking their labels waits for no GPU."""

    def forward(self, data: dict, training: bool = False) -> dict:
        return {k: v if k == 'data_samples' else self.cast_data(v) for k, v in data.items()}


class ClipModel(BaseModel):
    """An embedder and a backbone, to which a task adds its own parts.

    Args:
        embedder, backbone: Their configs.
        data_preprocessor, init_cfg: As in MMEngine's ``BaseModel``.

    Example:
        >>> model = MODELS.build(load_config('p4transformer/p4t-tiny_msr').model)
        >>> logits = model(torch.randn(2, 24, 256, 3))
    """

    task = 'embedding'
    """The name of the :class:`~fourdet.runtime.Task` that turns its clips into an answer."""
    encoder_parts = ('embedder', 'backbone')
    """The children that carry over from one task to another."""
    traced_method = 'output'
    """The part of a step that reads no data sample, which ``compile=True`` compiles."""
    classes: list[str] | None = None
    """The class names, on a model that was built from a checkpoint."""

    def __init__(
        self,
        embedder: dict,
        backbone: dict,
        data_preprocessor: dict | None = None,
        init_cfg: dict | list[dict] | None = None,
    ) -> None:
        super().__init__(data_preprocessor or _ClipsToDevice(non_blocking=True), init_cfg)
        self.embedder = build_embedder(embedder)
        width = self.embedder.channels
        self.backbone = build_part(BACKBONES, backbone, channels=width, **self.embedder.offers)
        self.channels: int = _output_width(self.backbone, width)

    def init_weights(self) -> None:
        # In any other scope 'Pretrained' is MMEngine's, which unpickles whatever a URL sends.
        with DefaultScope.overwrite_default_scope('fourdet'):
            super().init_weights()

    def forward(
        self,
        points: Tensor,
        timestamps: Tensor | None = None,
        features: Tensor | None = None,
        data_samples: list[ClipSample] | None = None,
        mode: str = 'tensor',
        other_views: Sequence[Mapping[str, Tensor]] = (),
    ) -> Any:
        """Run the model on clips that are already sampled and normalised.

        Args:
            points: ``[B, T, N, 3]``.
            timestamps: ``[B, T]`` seconds, in float64 if they are Unix times.
            features: ``[B, T, N, F]``.
            data_samples: One for each clip.
            mode: ``'tensor'`` for the raw output, ``'loss'`` for a dict of losses, or
                ``'predict'`` for the data samples with predictions added.
            other_views: The first three arguments again, for each further view of the clips.
        """
        clip = Clip.from_tensors(points, timestamps, features, other_views)
        if mode == 'tensor':
            return self.output(clip)
        samples = data_samples or [ClipSample() for _ in range(len(points))]
        if mode == 'loss':
            return self.loss(clip, samples)
        if mode == 'predict':
            return self.predict(clip, samples)
        raise ValueError(f"mode must be 'tensor', 'loss' or 'predict', got {mode!r}")

    def _finite_output(self, clip: Clip, samples: list[ClipSample]) -> Tensor:
        """:meth:`output` in float32, for a prediction to be made of it."""
        output = self.output(clip).float()
        require_finite(bool(output.isfinite().all()), [sample.get('video') for sample in samples])
        return output

    def _embed_visible(self, clip: Clip, mask: TokenMask) -> Tokens:
        """The embedder's tokens that the mask leaves visible."""
        if self.embedder.takes_mask:  # It then skips work on dropped tokens.
            return self.embedder(clip, mask)
        tokens = self.embedder(clip)
        return tokens.select(mask(tokens)[0])

    @abstractmethod
    def output(self, clip: Clip) -> Tensor:
        """The task's raw output."""

    @abstractmethod
    def loss(self, clip: Clip, samples: list[ClipSample]) -> dict[str, Tensor]:
        """Scalars to log. Those with ``loss`` in their name are summed and minimised."""

    @abstractmethod
    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        """The samples, with the task's predictions added."""


def pooled_features(model: Any, clip: Clip) -> Tensor:
    """``[B, C]`` maxima of the encoder's output for the unmasked clips, whatever the task."""
    tokens = model.embedder(clip)
    if prepare := getattr(getattr(model, 'head', None), 'prepare', None):
        tokens = prepare(tokens)  # The backbone was trained with the head's class token.
    return model.backbone(tokens).pool()


def _output_width(backbone: nn.Module, width: int) -> int:
    """The width of a backbone's tokens. A plugin's is tried on a small grid of them."""
    if type(backbone).__module__.startswith('fourdet.'):
        return getattr(backbone, 'out_channels', width)
    was_training = backbone.training
    try:
        with torch.random.fork_rng([]), torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter('ignore')
            tokens = Tokens.from_grid(torch.rand(2, 4, 16, width), torch.rand(2, 4, 16, 3))
            return backbone.eval()(tokens).features.shape[-1]
    except Exception:  # It may need tubes, real values or a grid of its own size.
        return getattr(backbone, 'out_channels', width)
    finally:
        backbone.train(was_training)
