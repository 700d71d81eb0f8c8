"""What all task models share: an encoder, and MMEngine's three modes."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.model import BaseDataPreprocessor, BaseModel
from mmengine.registry import DefaultScope
from torch import Tensor

from fourdet.registry import BACKBONES, EMBEDDERS, build_part
from fourdet.structures import Clip, ClipSample, Tokens

from .embedders.point4d import TokenMask


class _ClipsToDevice(BaseDataPreprocessor):
    """Leaves the data samples on the host, where checking their labels waits for no GPU."""

    def forward(self, data: dict, training: bool = False) -> dict:
        return {k: v if k == 'data_samples' else self.cast_data(v) for k, v in data.items()}


class ClipModel(BaseModel):
    """An embedder and a backbone, to which a task adds its own parts."""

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
        self.embedder = build_part(EMBEDDERS, embedder)
        self.channels: int = self.embedder.channels
        offered = getattr(self.embedder, 'offers', {})
        self.backbone = build_part(BACKBONES, backbone, channels=self.channels, **offered)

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

    def _embed_visible(self, clip: Clip, mask: TokenMask) -> Tokens:
        """The embedder's tokens that the mask leaves visible."""
        if getattr(self.embedder, 'takes_mask', False):  # It then skips work on dropped tokens.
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
