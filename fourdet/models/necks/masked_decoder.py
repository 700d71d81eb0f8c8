"""The decoder for masked pre-training."""

from collections.abc import Sequence
from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from fourdet.registry import NECKS
from fourdet.structures import Decoded, Tokens

from ..layers import Transformer


@NECKS.register_module()
class MaskedDecoder(BaseModule):
    """The decoder of a masked autoencoder, which predicts features at the masked positions.

    A query is a learned mask token that is placed at every masked position. The decoder runs once
    for each query that the heads ask for. Uni4D has two, ``geometry`` and ``latent``.

    Args:
        in_channels: The width of the encoder's output. The model passes it in.
        channels: The decoder's width D.
        queries: The names of the queries, which the model passes in. If there are none, the decoder
            only projects the visible tokens to width D.
        shared: Use the same blocks for all queries. Otherwise each query has its own.
        add_coarse: Add to each token the features of its frame from the encoder's coarse level. The
            model passes it in.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.
        cross_attention: Let the masked positions attend only to the visible tokens. Otherwise they
            also attend to each other, which reveals the subject's shape without help from the
            encoder.
        visible_position: Add a position embedding to the visible tokens. Without it, the decoder
            learns about the visible points only through the encoder.
        final_norm: Apply a LayerNorm after the last block.
        **transformer: The other arguments of ``Transformer``, such as ``depth`` and ``num_heads``.

    Examples:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> blocks = dict(depth=1, num_heads=2, head_channels=8, mlp_channels=32)
        >>> decoder = MaskedDecoder(32, 16, queries=['geometry'], **blocks)
        >>> decoder(tokens, masked_xyzt=torch.rand(2, 96, 4)).queries['geometry'].shape
        torch.Size([2, 96, 16])

    Paper:
        Zuo et al., 2025. Uni4D: A Unified Self-Supervised Learning Framework for Point Cloud
        Videos.
        https://arxiv.org/abs/2504.04837
    """

    forwards_to = Transformer

    def __init__(
        self,
        in_channels: int,
        channels: int,
        queries: Sequence[str],
        shared: bool = True,
        add_coarse: bool = False,
        init_cfg: dict | None = None,
        *,
        cross_attention: bool = False,
        visible_position: bool = True,
        final_norm: bool = True,
        **transformer: Any,
    ) -> None:
        super().__init__(init_cfg)
        self.add_coarse = add_coarse
        self.cross_attention, self.visible_position = cross_attention, visible_position
        self.projection = nn.Linear(in_channels, channels)
        self.queries = nn.ParameterDict({name: 0.02 * torch.randn(channels) for name in queries})
        if queries:
            self.position = nn.Linear(4, channels)
            self.transformers = nn.ModuleList(
                Transformer(channels, final_norm=final_norm, **transformer)
                for _ in range(1 if shared else len(queries))
            )

    def forward(self, encoded: Tokens, masked_xyzt: Tensor) -> Decoded:
        """Decode each query at the masked positions.

        Args:
            encoded: The encoded visible tokens.
            masked_xyzt: ``[B, masked, 4]`` coordinates and times of the masked tokens.

        Returns:
            The projected visible tokens, and ``[B, masked, D]`` features for each query.
        """
        features = encoded.with_coarse_added() if self.add_coarse else encoded.features
        visible = encoded.replace(features=self.projection(features), coarse=None)
        if not self.queries:
            return Decoded(visible, {})
        with torch.autocast(masked_xyzt.device.type, enabled=False):
            context = visible.features.float()
            if self.visible_position:
                context = context + self.position(visible.xyzt)
            places = self.position(masked_xyzt)
        decoded = {}
        for place, (name, query) in enumerate(self.queries.items()):
            transformer: Any = self.transformers[place % len(self.transformers)]
            if self.cross_attention:
                decoded[name] = transformer.cross(places + query, context)
            else:
                sequence = torch.cat([context, places + query], dim=1)
                decoded[name] = transformer(sequence, skip=context.shape[1])
        return Decoded(visible, decoded)
