"""The state of momentum contrast (MoCo): the EMA teacher and the queue of negatives."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.structures import Tokens


class MomentumEncoder(nn.Module):
    """The EMA teacher: a copy of a backbone whose weights are a moving average of the original's.

    It provides the targets for pre-training. It gets no gradients and always stays in evaluation
    mode. ``MomentumHook`` updates it.

    Args:
        backbone: The online (student) backbone to copy.

    Examples:
        >>> student = torch.nn.Linear(8, 8)
        >>> teacher = MomentumEncoder(student)
        >>> teacher.update(student, momentum=0.999)

    Paper:
        He et al., 2020. Momentum Contrast for Unsupervised Visual Representation Learning.
        https://arxiv.org/abs/1911.05722
    """

    required_hook = 'MomentumHook'

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = copy.deepcopy(backbone).requires_grad_(False).eval()

    def train(self, mode: bool = True) -> 'MomentumEncoder':
        """Stay in evaluation mode, whatever ``mode`` is."""
        return super().train(False)

    @torch.no_grad()
    def forward(self, tokens: Tokens) -> Tokens:
        """Encode the tokens without gradients."""
        encoded = self.backbone(tokens)
        # A backbone may return its input features, which are still attached to the embedder's
        # graph.
        return encoded.replace(features=encoded.features.detach())

    @torch.no_grad()
    def update(self, online: nn.Module, momentum: float) -> None:
        """Set each weight to ``momentum * own + (1 - momentum) * online``, and copy buffers."""
        if weights := list(self.backbone.parameters()):
            torch._foreach_lerp_(weights, list(online.parameters()), 1 - momentum)  # type: ignore[arg-type]
        for buffer, latest in zip(self.backbone.buffers(), online.buffers(), strict=True):
            buffer.copy_(latest)


class NegativeQueue(nn.Module):
    """A ring buffer of recent keys, which serve as negatives in a contrastive loss.

    The keys are stored as unit vectors. They are random at first, and are saved in checkpoints. A
    head puts each step's keys in ``pending``, and ``QueueHook`` pushes them after the backward
    pass, because that pass still needs the old contents.

    Args:
        size: The number of keys that the queue holds.
        channels: The width of a key.

    Examples:
        >>> queue = NegativeQueue(size=256, channels=32)
        >>> queue.push(torch.randn(8, 32))

    Paper:
        He et al., 2020. Momentum Contrast for Unsupervised Visual Representation Learning.
        https://arxiv.org/abs/1911.05722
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
        """Replace the oldest entries with ``[n, channels]`` keys. n may exceed the queue's size."""
        size = len(self.keys)
        slots = (self.position + torch.arange(len(keys), device=keys.device)) % size
        self.keys[slots[-size:]] = F.normalize(keys[-size:].float(), dim=1)
        self.position.add_(len(keys)).remainder_(size)
