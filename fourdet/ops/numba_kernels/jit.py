"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, to run without the interpreter's lock."""
    try:
        return numba.njit(nogil=True, cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable folder for its cache.
        return numba.njit(nogil=True, **options)(function)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be reordered, so that they vectorise. NaN keeps its meaning."""
    return kernel(function, fastmath={'reassoc', 'contract'}, error_model='numpy')
