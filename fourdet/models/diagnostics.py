"""Whether a pre-training model learns from the video that it sees."""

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
    """Measure the model, in the mode that it is in, on clips of at least two different videos.

    Returns:
        ``context_gain_<head>`` for each head that reads the decoder: the percentage by which its
        loss rises when the decoder gets another clip's encoded tokens. At 0, the decoder answers
        from the masked places alone, and that loss teaches the encoder nothing.

        ``encoder_token_cosine``: the mean cosine between the encoded tokens of an unmasked clip.
        At 1 they are all alike.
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
    """The tokens with the batch rotated by one clip."""

    def rotate(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.roll(1, 0)
        if isinstance(value, Tokens | Tubes | Level):
            fields = {name: rotate(field) for name, field in vars(value).items()}
            return dataclasses.replace(value, **fields)
        return value

    return rotate(tokens)
