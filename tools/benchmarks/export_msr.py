"""Writes MSR-Action3D as users' own recordings: folders of depth PNG, PLY or PCD frames.

python tools/benchmarks/export_msr.py MSR_FOLDER OUT {png,ply,pcd}
fourdet init OUT --pattern '{label}/s{group}_*' --test-groups 6,7,8,9,10 --fps 15 --out my.py

PNGs also need --intrinsics 280,280,160,120. MSR's depth unit is not documented: we take it for
5 mm, which makes a person about 1.6 m tall. PLY files are in metres, and PCD files in millimetres.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from fourdet.datasets import MSRAction3D
from fourdet.io import Intrinsics, depth_to_points, read_mat_depth

MILLIMETRES = 5


def write_frame(path: Path, depth: np.ndarray) -> None:
    """An ``[H, W]`` depth image in millimetres, in the format of the path's suffix."""
    if path.suffix == '.png':
        cv2.imencode('.png', depth)[1].tofile(path)
        return
    points = depth_to_points(depth, Intrinsics(280, 280, 160, 120))
    if path.suffix == '.pcd':
        PointCloud.from_xyz_points(points).save(path, Encoding.BINARY)
    else:
        metres = np.rec.fromarrays(points.T / 1000, names='x,y,z')
        PlyData([PlyElement.describe(metres, 'vertex')]).write(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('source', type=Path)
    parser.add_argument('out', type=Path)
    parser.add_argument('format', choices=['png', 'ply', 'pcd'])
    args = parser.parse_args()
    for path in sorted(args.source.glob('a*_sdepth.mat')):
        folder = args.out / MSRAction3D.classes[int(path.name[1:3]) - 1] / path.name[4:11]
        folder.mkdir(parents=True, exist_ok=True)
        for number, depth in enumerate(read_mat_depth(path, 'depth')):
            write_frame(folder / f'{number}.{args.format}', MILLIMETRES * depth)


if __name__ == '__main__':
    main()
