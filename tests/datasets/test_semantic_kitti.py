import numpy as np
import pytest

from fourdet.datasets import SemanticKITTI
from fourdet.datasets.semantic_kitti import LABEL_MAPS
from fourdet.errors import FourdetError
from fourdet.evaluation import SemanticSegmentation
from fourdet.io import RecordingReader
from fourdet.transforms import PastFrames
from tests.drives import GROUND_Z, WALL_Y, write_drive, write_semantic_kitti


def dataset(root, split='train', **options):
    return SemanticKITTI([PastFrames(1)], split, root, **options)


def test_splits_and_labels(tmp_path):
    write_semantic_kitti(tmp_path)
    splits = {split: dataset(tmp_path, split) for split in ('train', 'val', 'test')}
    names = {split: [info.name for info in x.videos] for split, x in splits.items()}
    assert names == {'train': ['00', '01'], 'val': ['08'], 'test': ['11']}
    assert splits['test'].load_video(0).point_labels is None
    assert set(splits['val'].load_video(0).point_labels) == {-1, 0, 8, 12}
    assert set(dataset(tmp_path, label_map='moving').load_video(0).point_labels) == {-1, 0, 1}


@pytest.mark.parametrize(
    ('name', 'count', 'classes', 'written'),
    [
        ('single-scan', 19, [-1, 0, 4, -1, 8, 18, 0, 3, 4], [10, 11, 15, 18, 20]),
        ('multi-scan', 25, [-1, 0, 4, -1, 8, 18, 19, 24, 23], [10, 11, 15, 18, 20]),
        ('moving', 2, [-1, 0, 0, 0, 0, 0, 1, 1, 1], [9, 251]),
    ],
)
def test_the_benchmarks_label_maps(name, count, classes, written):
    label_map, ids = LABEL_MAPS[name], np.int16([1, 10, 13, 52, 60, 81, 252, 258, 257])
    assert len(label_map.classes) == count and label_map.classes_of(ids).tolist() == classes
    assert label_map.written_ids[:5] == written


@pytest.mark.parametrize('calibration', [{}, {'to_camera': None}])
def test_scans_are_aligned(tmp_path, calibration):
    write_drive(tmp_path / '00', **calibration)
    video = dataset(tmp_path).load_video(0)
    assert video.points[video.point_labels == 12, 1] == pytest.approx(WALL_Y, abs=1e-4)
    assert video.points[video.point_labels == 8, 2] == pytest.approx(GROUND_Z, abs=1e-4)
    assert video.centers[:, 0] == pytest.approx([0, 0.5, 1])


def test_a_reader_asks_before_it_assumes_the_mounting(tmp_path):
    with pytest.raises(FourdetError, match=r'Tr:.*--nominal-calibration'):
        RecordingReader(poses=True).read(write_drive(tmp_path / '00', to_camera=None))


def truncate(path, size):
    path.write_bytes(path.read_bytes()[:-size])


def jump(path, line):
    poses = np.loadtxt(path)
    poses[line, [3, 7, 11]] = 4e5, 5e6, 30
    np.savetxt(path, poses)


FAULTS = {
    'scan cut within a point': ('velodyne/000001.bin', lambda x: truncate(x, 6), 'truncated'),
    'scan cut between points': ('velodyne/000001.bin', lambda x: truncate(x, 160), 'truncated'),
    'short labels': ('labels/000002.label', lambda x: truncate(x, 40), '590.*600'),
    'no labels': ('labels/000001.label', lambda x: x.unlink(), 'missing'),
    'no first labels': ('labels/000000.label', lambda x: x.unlink(), 'missing'),
    'few poses': ('poses.txt', lambda x: np.savetxt(x, np.loadtxt(x)[:3]), r'\b3 .*\b5\b'),
    'first pose jumps': ('poses.txt', lambda x: jump(x, 0), 'pose 1.*pose 2'),
    'a pose jumps': ('poses.txt', lambda x: jump(x, 2), 'pose 2.*pose 3'),
    'last pose jumps': ('poses.txt', lambda x: jump(x, 4), 'pose 4.*pose 5'),
}


@pytest.mark.parametrize('as_benchmark', [True, False])
@pytest.mark.parametrize('fault', FAULTS)
def test_a_fault_names_its_file(tmp_path, fault, as_benchmark):
    drive, (name, spoil, cause) = write_drive(tmp_path / '00', scans=5), FAULTS[fault]
    spoil(drive / name)
    with pytest.raises(FourdetError, match=cause) as caught:
        dataset(tmp_path) if as_benchmark else RecordingReader(poses=True).read(drive, None, True)
    assert str(drive / name) in str(caught.value)


def test_map_coordinates_and_missing_scans_are_no_jump(tmp_path):
    drive = write_drive(tmp_path / '00', to_camera=np.eye(4))
    poses = np.loadtxt(drive / 'poses.txt')
    poses[:, [3, 7]] += 4e5, 5e6
    poses[2, 3] += 1000
    np.savetxt(drive / 'poses.txt', poses)
    (drive / 'velodyne/000002.bin').rename(drive / 'velodyne/001000.bin')
    video = RecordingReader(poses=True, pose_scale=1).read(drive).video
    assert video.centers[:, 0] == pytest.approx([0, 0.5, 1001])


@pytest.mark.parametrize(('mean_over', 'miou'), [(None, 50), ('all', 100 / 3), (['a'], 200 / 3)])
def test_the_benchmarks_mean_counts_absent_classes(mean_over, miou):
    metric = SemanticSegmentation(mean_over=mean_over)
    metric.dataset_meta = {'classes': ['a', 'b', 'c']}
    counts = metric._count(np.array([0, 0, 0, 0, 0, 1, 1, -1]), np.array([0, 0, 0, 0, 1, 0, 1, 2]))
    figures = metric.compute_metrics([np.stack([counts, counts])])
    assert figures['miou'] == pytest.approx(miou)
    assert ('miou_published' in figures) == (mean_over is None)
