"""`init` finds how to read a folder, says so, and writes it down."""

import numpy as np
import pytest

from fourdet.datasets.selection import Selection
from fourdet.io import RecordingReader
from fourdet.runtime.tasks import find_task
from fourdet.scaffold.survey import survey
from tests.io import writers
from tests.io.test_doubts import blob, save
from tests.recordings import CAMERA, write_folder

FRAMES, POINTS = 6, 12
VIDEO = blob(FRAMES, POINTS)
NUMBERS, ROWS = np.arange(FRAMES).repeat(POINTS), VIDEO.reshape(-1, 3)


def with_placeholders(path):
    np.save(path, np.concatenate([VIDEO, np.full((FRAMES, 3, 3), -9999), 0 * VIDEO], axis=1))


def with_saturation(path):
    depths = np.full((FRAMES, 20, 32), 2047, 'u2')
    depths[:, 0, :POINTS] = 900
    np.save(path, depths)


def in_bursts(path):
    """As RadHAR's frames arrive: in pairs, 30 a second."""
    frames = [np.c_[frame, frame[:, 0]] for frame in VIDEO]
    times = 1.5e9 + np.arange(FRAMES) // 2 / 15 + np.arange(FRAMES) % 2 / 512
    writers.write_dump(path.with_suffix('.txt'), frames, times)


FOLDERS = {
    'layout': (lambda path: np.save(path, VIDEO.transpose(0, 2, 1)), {'layout': 'TCN'}),
    'columns': (
        lambda path: np.save(path, np.c_[NUMBERS, ROWS]),
        {'columns': ['frame', 'x', 'y', 'z']},
    ),
    'time unit': (
        lambda path: save(path.with_suffix('.csv'), 'time,x,y,z', np.c_[NUMBERS * 40_000, ROWS]),
        {'time_unit': 'us', 'fps': 25},
    ),
    'unit': (
        lambda path: save(path.with_suffix('.csv'), 'frame,x_mm,y_mm,z_mm', np.c_[NUMBERS, ROWS]),
        {'unit': 'mm'},
    ),
    'float64': (
        lambda path: write_folder(path, np.dstack([VIDEO, VIDEO[..., :1]]), 'kitti.bin'),
        {'bin_dtype': 'float64', 'bin_columns': 4},
    ),
    'placeholders': (with_placeholders, {'invalid': [-9999], 'layout': 'TNC'}),
    'saturation': (with_saturation, {'invalid': [2047], 'layout': 'THW'}),
    'skeleton': (lambda path: np.save(path, VIDEO - VIDEO[:, :1]), {'keep_origin': True}),
    'bursts': (in_bursts, {'fps': 30}),
}


def surveyed(root, task=None, **given):
    dataset, remarks = survey(
        root, given, task and find_task(task), None, None, (), (), selection=Selection()
    )
    return dataset['reader'], '\n'.join(remarks)


@pytest.mark.parametrize('kind', FOLDERS)
def test_settings_are_found_and_reported(tmp_path, kind):
    writer, expected = FOLDERS[kind]
    for take in range(3):
        writer(tmp_path / f'take{take}')
    reading, said = surveyed(tmp_path, **{'intrinsics': CAMERA} if kind == 'saturation' else {})
    assert {name: reading[name] for name in expected} == expected
    assert all(f'--{name.replace("_", "-")}' in said for name in expected.keys() - {'fps'})
    assert ('Warning: guessed' in said) == (kind in ('layout', 'columns', 'time unit', 'float64'))
    for path in tmp_path.iterdir():
        assert list(map(len, RecordingReader(**reading).read(path).video)) == [POINTS] * FRAMES


def test_one_clear_shape_settles_the_others(tmp_path):
    for count in (5, 6, 40):
        np.save(tmp_path / f'{count}.npy', blob(FRAMES, count).transpose(0, 2, 1))
    reading, said = surveyed(tmp_path)
    assert reading['layout'] == 'TCN' and 'Warning' not in said


def test_recordings_that_differ_keep_a_setting_open(tmp_path):
    np.save(tmp_path / 'a.npy', blob(FRAMES, 40))
    np.save(tmp_path / 'b.npy', blob(FRAMES, 40).transpose(0, 2, 1))
    reading, said = surveyed(tmp_path)
    assert 'layout' not in reading and '--layout TNC, --layout TCN' in said


def test_the_unit_of_poses(tmp_path):
    for take in range(3):
        np.savez(tmp_path / f'{take}.npz', points=VIDEO * 1000, label=VIDEO[..., 0] > 0)
        poses = [(step / 10, 0, 0, 0, 0, 0, 1) for step in range(FRAMES)]
        save(tmp_path / f'{take}.poses.txt', '', poses, ' ')
    reading, said = surveyed(tmp_path, 'semantic-segmentation')
    assert reading['pose_scale'] == 1000 and 'guessed --pose-scale 1000' in said
