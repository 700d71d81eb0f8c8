"""A linear layer that avoids a slow path of PyTorch on AMD CPUs."""

import math

import torch
import torch.nn.functional as F
from llvmlite.binding import get_host_cpu_name
from torch import Tensor, nn

# With fewer multiplications than this, setting up oneDNN costs more than it saves.
_LARGE_PRODUCT = 2**25
# PyTorch runs matrix products with MKL, which does not use AVX-512 on AMD CPUs. It runs
# convolutions with oneDNN, which does. On other CPUs a convolution gains nothing, and its backward
# pass is slower.
_CONVOLUTION_IS_FASTER = (
    torch.backends.mkldnn.is_available()
    and torch.backends.mkl.is_available()
    and torch.backends.cpu.get_cpu_capability() == 'AVX512'
    and get_host_cpu_name().startswith('znver')
)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute ``F.linear``, using a 1 × 1 convolution on the CPUs where that is faster."""
    if (
        torch.compiler.is_compiling()
        or not (_CONVOLUTION_IS_FASTER and x.is_cpu and x.dtype == torch.float32)
        or torch.is_autocast_enabled('cpu')
        or x.numel() * len(weight) < _LARGE_PRODUCT
    ):
        return F.linear(x, weight, bias)
    return linear_by_convolution(x, weight, bias)


def linear_by_convolution(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Map ``[..., C]`` to ``[..., C']`` with a ``[C', C]`` weight, using a 1 × 1 convolution."""
    # On one thread, oneDNN is fast only with a batch of 16 images.
    images = math.gcd(x.numel() // x.shape[-1], 16)
    pixels = x.reshape(images, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    mapped = F.conv2d(pixels, weight.view(*weight.shape, 1, 1), bias)
    return mapped.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    """A drop-in replacement for ``nn.Linear`` that is faster on AMD CPUs with AVX-512."""

    def forward(self, x: Tensor) -> Tensor:
        """Map ``[..., in_features]`` to ``[..., out_features]``."""
        return linear(x, self.weight, self.bias)
