"""P4Transformer (Fan, Yang and Kankanhalli, 2021)."""

from typing import Any

from mmengine.model import BaseModule

from fourdet.registry import BACKBONES
from fourdet.structures import Tokens

from ..layers import Transformer


@BACKBONES.register_module()
class P4Transformer(BaseModule):
    """Plain self-attention over all tokens of a clip.

    Args:
        transformer: The arguments of :class:`~fourdet.models.layers.Transformer`.
    """

    forwards_to = Transformer

    def __init__(self, channels: int, init_cfg: dict | None = None, **transformer: Any) -> None:
        super().__init__(init_cfg)
        self.transformer = Transformer(channels, **transformer)

    def forward(self, tokens: Tokens) -> Tokens:
        return tokens.with_sequence(self.transformer(tokens.sequence))
