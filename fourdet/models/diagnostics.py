"""Measures whether a pre-training model really learns from the visible part of its input."""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from fourdet.structures import Clip, Level, Tokens, Tubes

from .losses.contrastive import mean_cosine
from .pretrainer import MaskedPretrainer

CONTEXT_GAIN, ENCODER_COSINE = 'context_gain_', 'encoder_token_cosine'


@torch.no_grad()
def diagnose_pretraining(model: MaskedPretrainer, clip: Clip) -> dict[str, float]:
    """Measure two signs of failed pre-training.

    ``context_gain_<head>`` is reported for each head that reads a decoder query. It is the
    percentage by which the head's loss rises when the decoder is given another clip's encoded
    tokens. A value near 0 means that the decoder predicts from the masked positions alone, so that
    this loss teaches the encoder nothing.

    ``encoder_token_cosine`` is the mean cosine similarity between the encoded tokens of an unmasked
    clip. A value near 1 means that the tokens have collapsed to one vector.

    Args:
        model: The model, which is left in its current training or evaluation mode.
        clip: A batch with clips from at least two different videos.
    """
    encoded = model.backbone(model.embedder(clip))
    return {**_context_gains(model, clip), ENCODER_COSINE: float(mean_cosine(encoded.features))}


def _context_gains(model: MaskedPretrainer, clip: Clip) -> dict[str, float]:
    if model.neck is None:
        return {}
    batch = model.pretext(dataclasses.replace(clip, other_views=()))
    from_other_clip = model.neck(_roll_batch(batch.encoded), batch.masked.xyzt)
    mismatched = dataclasses.replace(batch, decoded=from_other_clip)
    measured = {}
    for name, head in model.heads.items():
        if head.query and (own := float(head(batch))) > 0:
            measured[CONTEXT_GAIN + name] = 100 * (float(head(mismatched)) / own - 1)
    return measured


def _roll_batch(tokens: Tokens) -> Tokens:
    """Shift the tokens by one along the batch axis, so that each row holds another clip."""

    def rotate(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.roll(1, 0)
        if isinstance(value, Tokens | Tubes | Level):
            fields = {name: rotate(field) for name, field in vars(value).items()}
            return dataclasses.replace(value, **fields)
        return value

    return rotate(tokens)
