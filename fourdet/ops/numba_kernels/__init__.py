"""Serial Numba kernels. Each fills its last arguments for the items ``start`` to ``stop``.

A kernel's helpers lie in its own file, because Numba's cache misses changes to other files.
"""
