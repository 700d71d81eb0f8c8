"""Attention across pooled tokens."""

import torch.nn.functional as F

from fourdet.structures import Tokens

from .transformer import Transformer


def add_coarse_level(tokens: Tokens, transformer: Transformer, by_group: bool) -> Tokens:
    """Pool each frame, or each of its groups; apply ReLU and the blocks; keep as ``coarse``."""
    coarse = tokens.coarsen(by_group)
    assert coarse.present is not None
    sequence = coarse.replace(features=coarse.features.relu()).sequence
    attended = F.pad(coarse.present, (int(tokens.class_token is not None), 0), value=True)
    coarse = coarse.with_sequence(transformer(sequence, attended[:, None, None]))
    return tokens.replace(coarse=coarse, class_token=coarse.class_token)
