"""Builds each launch of the published MSR sizes for two GPUs, without having either."""

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from fourdet.ops import triton_backend as backend

POINTERS = {torch.float32: '*fp32', torch.int64: '*i64', torch.int16: '*i16'}


def type_of(argument):
    if torch.is_tensor(argument):
        return POINTERS[argument.dtype]
    return 'fp32' if isinstance(argument, float) else 'i32'


def build(kernel, grid, *args, **constants):
    options = {k: constants.pop(k) for k in ('num_warps', 'enable_fp_fusion') if k in constants}
    signature = dict.fromkeys(kernel.arg_names, 'constexpr')
    signature |= zip(kernel.arg_names, map(type_of, args), strict=False)
    for arch in (80, 90):
        source = ASTSource(kernel, signature, constants)
        binary = triton.compile(source, GPUTarget('cuda', arch, 32), options)
        assert binary.asm['cubin']
        if options.get('enable_fp_fusion') is False:
            assert 'fma.' not in binary.asm['ptx']
        print(f'{kernel.__name__} sm_{arch}')


backend._launch = build
points, frames = torch.zeros(1, 3, 2048, 3), torch.zeros(1, 3, 3, dtype=torch.int64)
backend.farthest_point_sample(points[0], 64)
backend.nearest_point(points[0, :, :32], points[0, :, :32])
backend.nearest_points(points[0], points[0], 3)
for nearest in (False, True):
    offsets, _ = backend.build_tubes(
        points, points[:, :, :64], frames, frames / 1, 0.3, 32, nearest
    )
offsets = offsets.view(-1, 96, 4)
features, winners = backend.tube_max(offsets, torch.zeros(1024, 4))
backend.tube_max_weight_grad(features, offsets, winners)
