"""Decorators that compile functions with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function on its first call, so that it runs without holding the GIL.

    The compiled code is cached on disk where possible. If the cache cannot be written, the kernel
    still works, but each process compiles it again.

    Args:
        function: The function to compile.
        **options: Further options for ``numba.njit``.
    """
    try:
        compiled = numba.njit(nogil=True, cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable folder for its cache.
        return numba.njit(nogil=True, **options)(function)
    if cache := getattr(compiled, '_cache', None):
        save = cache.save_overload

        def save_if_possible(*args: Any) -> None:
            with suppress(OSError):  # A full disk must not make the kernel's call fail.
                save(*args)

        cache.save_overload = save_if_possible
    return compiled


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like ``kernel``, but let the compiler reorder sums so that they vectorise.

    NaN and infinity still propagate. Do not use this for a kernel that chooses points, because
    different rounding would choose different points.
    """
    return kernel(function, fastmath={'reassoc', 'contract'}, error_model='numpy')
