"""Counts a model's parameters, and the floating-point operations of one forward pass."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count

import fourdet.ops  # noqa: F401  Registers torch.ops.fourdet.


class Cost(NamedTuple):
    """The size and the work of a model or a part. A multiply-add counts as two FLOPs."""

    parameters: int
    flops: int


def _attention(q: Any, k: Any, v: Any, *args: Any, **kwargs: Any) -> int:
    return sdpa_flop_count(q, k, v)


def _tube_max(offsets: Any, weight: Any, **kwargs: Any) -> int:
    return 2 * math.prod(offsets) * weight[0]


def _gaussian_moments(offsets: Any, *args: Any, out_shape: Any, **kwargs: Any) -> int:
    fit = 2 * 3 * 3 * offsets[0]  # The covariance, and the Mahalanobis distances.
    return 2 * (fit + math.prod(out_shape[1])) * offsets[1] * offsets[2]


# Torch's counter would count these fused operators as free. Each formula receives tensor shapes.
_FORMULAS = {
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention,
    torch.ops.fourdet.tube_max: _tube_max,
    torch.ops.fourdet.gaussian_moments: _gaussian_moments,
}


@torch.no_grad()
def count_costs(model: nn.Module, inputs: Mapping[str, Any]) -> dict[str, Cost]:
    """Count the cost of ``model(**inputs)`` in eval mode, for each part and as the ``'total'``.

    Only matrix products and convolutions count, including those in attention and tube embedding.
    """
    with FlopCounterMode(display=False, custom_mapping=_FORMULAS) as counter:
        model.eval()(**inputs)
    flops = {name: sum(counts.values()) for name, counts in counter.get_flop_counts().items()}
    parts = {
        name: (part, f'{type(model).__name__}.{name}') for name, part in model.named_children()
    }
    costs = {
        name: Cost(sum(weight.numel() for weight in part.parameters()), flops.get(key, 0))
        for name, (part, key) in {**parts, 'total': (model, 'Global')}.items()
    }
    return {name: cost for name, cost in costs.items() if any(cost)}
