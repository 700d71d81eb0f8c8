"""The simplest baseline on SemanticKITTI: boosted trees on each point's own features.

A point has its remission, height, range and height above the ground, as the recipes give them, and
the shape and mean remission of its neighbourhood at two scales.

python tools/benchmarks/lidar_baseline.py --test 08,10 --leave-out 04
"""

import argparse
import time

import numpy as np
import torch
from mmengine.config import Config
from scipy.spatial import KDTree
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import jaccard_score

from fourdet.analysis.reproduce.tables import SHIPPED_TABLES
from fourdet.datasets import SemanticKITTI
from fourdet.models.layers.scan_conv import shape_features
from fourdet.transforms import AddScanFeatures, ClipData, PastFrames

TEN = Config.fromfile(SHIPPED_TABLES).ten_classes


def neighborhoods(scan: np.ndarray, queries: np.ndarray, voxel: float) -> np.ndarray:
    """``[n, 11]`` features of the 16 voxels of a ``[N, 4]`` scan nearest to each query."""
    thinned = scan[np.unique(scan[:, :3] // voxel, axis=0, return_index=True)[1]]
    near = thinned[KDTree(thinned[:, :3]).query(queries, k=16)[1]]
    offsets = torch.from_numpy((near[..., :3] - queries[:, None]) / (3 * voxel))
    return np.c_[shape_features(offsets, up_axis=2), near[..., 3].mean(axis=1)]


def scans(dataset: SemanticKITTI, step: int) -> tuple[np.ndarray, np.ndarray]:
    """``[n, 26]`` features and ``[n]`` labels of every ``step``-th labelled point."""
    features, labels = [], []
    for video in map(dataset.load_video, range(len(dataset.videos))):
        for frame, sensor in enumerate(video.centers):
            points, own = video[frame][None], video.point_labels[video.rows(frame)]
            clip = ClipData(points=points[..., :3], features=points[..., 3:], center=sensor)
            rows = np.flatnonzero(own >= 0)[::step]
            around = [neighborhoods(points[0], points[0, rows, :3], voxel) for voxel in (0.1, 0.5)]
            features.append(np.hstack([AddScanFeatures()(clip).features[0, rows], *around]))
            labels.append(own[rows])
    return np.concatenate(features), np.concatenate(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--test', default='08,10', help='the drives to score')
    parser.add_argument('--leave-out', default='', help='further drives not to train on')
    args = parser.parse_args()
    tested, unused = args.test.split(','), list(filter(None, args.leave_out.split(',')))
    training = SemanticKITTI([PastFrames(1)], 'trainval', exclude_groups=tested + unused)
    start = time.process_time()
    trees = HistGradientBoostingClassifier(
        max_iter=60, l2_regularization=10, early_stopping=False, random_state=0
    )
    trees.fit(*scans(training, step=30))
    print(f'Trained in {time.process_time() - start:.0f} CPU-seconds')
    features, truth = scans(SemanticKITTI([PastFrames(1)], 'trainval', groups=tested), step=5)
    labels = list(map(training.classes.index, TEN))
    iou = 100 * jaccard_score(truth, trees.predict(features), labels=labels, average=None)
    print(f'mIoU {iou.mean():.1f}', dict(zip(TEN, iou.round(1).tolist(), strict=True)))


if __name__ == '__main__':
    main()
