"""The Numba kernels behind ``fourdet.ops.cpu``.

Most kernels take ``start`` and ``stop``, process that range of items on one thread, and write the
results into their last arguments. ``fourdet.ops.reference`` documents the shapes.

Keep a kernel's helper functions in the same file as the kernel. Numba's cache does not notice
changes to other files.
"""
