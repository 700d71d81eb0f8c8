"""The selective scan in PyTorch without a loop over the tokens, for GPUs and exported graphs.

It does a linear amount of work in about log S rounds. The functions have the arguments and shapes
of those with the same names in ``reference``.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_STATES_AT_ONCE = 2**26


def _delayed(values: Tensor) -> Tensor:
    """Move ``[B, S, E, N]`` values one token later. The first token gets zeros."""
    return F.pad(values, (0, 0, 0, 0, 1, 0))[:, :-1]


def _recurrence(decays: Tensor, drives: Tensor) -> Tensor:
    """Solve ``h[i] = decays[i] * h[i - 1] + drives[i]`` for ``[B, S, E, N]`` values."""
    length = drives.shape[1]
    if length == 1:
        return drives
    if length % 2:
        decays, drives = (F.pad(x, (0, 0, 0, 0, 0, 1)) for x in (decays, drives))
    # Two neighbouring steps combine into one, which gives the same problem at half the length.
    even_decays, odd_decays = decays[:, ::2], decays[:, 1::2]
    odd = _recurrence(even_decays * odd_decays, odd_decays * drives[:, ::2] + drives[:, 1::2])
    even = even_decays * _delayed(odd) + drives[:, ::2]
    return torch.stack([even, odd], dim=2).flatten(1, 2)[:, :length]


def _channel_slices(inputs: Tensor, rates: Tensor) -> list[slice]:
    """Split the channels into parts whose states fit in a fixed amount of memory."""
    per_channel = max(1, inputs.shape[0] * inputs.shape[1] * rates.shape[1])
    width = max(1, _STATES_AT_ONCE // per_channel)
    return [slice(start, start + width) for start in range(0, len(rates), width)]


def selective_scan(
    inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> Tensor:
    outputs = []
    for some in _channel_slices(inputs, rates):
        decays = (steps[..., some, None] * rates[some]).exp()
        states = _recurrence(decays, inputs[..., some, None] * writes[:, :, None])
        outputs.append((states * reads[:, :, None]).sum(dim=3))
    return torch.cat(outputs, dim=2)


def selective_scan_grad(
    grad: Tensor, inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> tuple[Tensor, ...]:
    gradients = tuple(x.new_zeros(x.shape) for x in (inputs, steps, rates, writes, reads))
    inputs_grad, steps_grad, rates_grad, writes_grad, reads_grad = gradients
    for some in _channel_slices(inputs, rates):
        decays = (steps[..., some, None] * rates[some]).exp()
        states = _recurrence(decays, inputs[..., some, None] * writes[:, :, None])
        # The states' gradients follow the same recurrence, from the last token to the first.
        direct = grad[..., some, None] * reads[:, :, None]
        states_grad = _recurrence(_delayed(decays.flip(1)), direct.flip(1)).flip(1)
        exponents_grad = states_grad * decays * _delayed(states)
        inputs_grad[..., some] = (states_grad * writes[:, :, None]).sum(dim=3)
        steps_grad[..., some] = (exponents_grad * rates[some]).sum(dim=3)
        rates_grad[some] = (exponents_grad * steps[..., some, None]).sum(dim=(0, 1))
        writes_grad += (states_grad * inputs[..., some, None]).sum(dim=2)
        reads_grad += (states * grad[..., some, None]).sum(dim=2)
    return gradients
