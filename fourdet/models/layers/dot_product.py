"""Scaled dot-product attention, in the form that is fastest for its input."""

import torch
import torch.nn.functional as F
from torch import Tensor

# So many bf16 scores fit a core's cache. Longer sequences take the fused kernel, whose memory
# is linear in the tokens.
_MOST_SCORES = 2**20


def dot_product_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, scale: float | None = None
) -> Tensor:
    """``F.scaled_dot_product_attention`` of ``[B, heads, S, D]`` tensors.

    In bf16, PyTorch's fused CPU kernel takes two to five times as long as plain matrix products,
    so we use those there. A boolean ``mask`` must leave each query at least one key.
    """
    scores_of_a_head = q.shape[2] * k.shape[2]
    is_cpu_bf16 = q.is_cpu and q.dtype == torch.bfloat16 and not torch.compiler.is_compiling()
    if not (is_cpu_bf16 and 0 < scores_of_a_head <= _MOST_SCORES):
        return F.scaled_dot_product_attention(q, k, v, attn_mask=mask, scale=scale)
    q, k, v = q * (scale or q.shape[-1] ** -0.5), k.to(q.dtype), v.to(q.dtype)
    if mask is not None:
        return _written_out(q, k, v, mask)
    # A few heads at a time, so that their scores stay in the cache between the two products.
    heads = torch.get_num_threads() * (_MOST_SCORES // scores_of_a_head)
    runs = (x.flatten(0, 1).split(heads) for x in (q, k, v))
    return torch.cat(list(map(_written_out, *runs))).unflatten(0, q.shape[:2])


def _written_out(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    scores = q @ k.mT
    if mask is not None:
        is_boolean = mask.dtype == torch.bool
        scores = scores.masked_fill(~mask, -torch.inf) if is_boolean else scores + mask
    return scores.softmax(dim=-1).to(v.dtype) @ v
