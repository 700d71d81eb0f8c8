"""How Numba kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, to run without the interpreter's lock."""
    try:
        compiled = numba.njit(nogil=True, cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable folder for its cache.
        return numba.njit(nogil=True, **options)(function)
    if cache := getattr(compiled, '_cache', None):
        save = cache.save_overload

        def save_if_possible(*args: Any) -> None:
            with suppress(OSError):  # On a full disk, Numba would fail the kernel's call.
                save(*args)

        cache.save_overload = save_if_possible
    return compiled


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be reordered, so that they vectorise. NaN keeps its meaning."""
    return kernel(function, fastmath={'reassoc', 'contract'}, error_model='numpy')
