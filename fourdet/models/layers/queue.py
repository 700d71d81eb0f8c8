"""The recent keys that serve as negatives."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class NegativeQueue(nn.Module):
    """A ring of ``[size, channels]`` unit vectors, random at first and saved in checkpoints.

    A head leaves its step's keys in :attr:`pending`. They enter only after the backward pass,
    which still reads the ring.
    """

    required_hook = 'QueueHook'
    keys: Tensor
    position: Tensor

    def __init__(self, size: int, channels: int) -> None:
        super().__init__()
        self.register_buffer('keys', F.normalize(torch.randn(size, channels), dim=1))
        self.register_buffer('position', torch.zeros((), dtype=torch.int64))
        self.pending: Tensor | None = None

    @torch.no_grad()
    def push(self, keys: Tensor) -> None:
        """Overwrite the oldest entries with ``[n, channels]`` keys, for any n."""
        size = len(self.keys)
        slots = (self.position + torch.arange(len(keys), device=keys.device)) % size
        self.keys[slots[-size:]] = F.normalize(keys[-size:].float(), dim=1)
        self.position.add_(len(keys)).remainder_(size)
