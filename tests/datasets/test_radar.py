import shutil

import numpy as np
import pytest

from fourdet.datasets import MHomeGes, MTransSee
from fourdet.errors import FourdetError
from fourdet.transforms import SpreadFrames
from tests.formats import radar_csv, write_mhomeges, write_mtranssee

STEPS = [SpreadFrames(1)]


def people(dataset):
    return sorted({info.group for info in dataset.videos})


def test_splits_go_by_person_and_each_gesture_is_a_video(tmp_path):
    write_mhomeges(tmp_path)
    write_mtranssee(tmp_path)
    for kind, expected in (
        (MHomeGes, {'train': [804, 805], 'val': [816], 'test': [810]}),
        (MTransSee, {'train': [1], 'val': [12, 13], 'test': [15, 16]}),
    ):
        assert {side: people(kind(STEPS, side, tmp_path)) for side in expected} == expected
    dataset = MHomeGes(STEPS, 'val', tmp_path)
    assert [dataset.classes[info.label] for info in dataset.videos] == ['clap'] * 3 + ['push'] * 3
    assert [frame.shape for frame in dataset.load_video(4)] == [(10, 5)] * 6


def test_only_training_leaves_out_the_last_piece_of_a_file(tmp_path):
    write_mhomeges(tmp_path)
    trained = MHomeGes(STEPS, 'train', tmp_path, groups=[804])
    scored = MHomeGes(STEPS, 'train', tmp_path, groups=[804], test_mode=True)
    assert (len(trained.videos), len(scored.videos)) == (4, 6)


def test_the_downloads_faults(tmp_path):
    names = ['804_1.5m_circcle', '804_1.8m_circle]', '804_2.4m_', '806_2.4m_rotate', '806_1.8m_z']
    for name in names:
        (tmp_path / f'point_{name}.csv').write_text(radar_csv(1, extra_rows=[[0, 0, 0, 0, 5]]))
    dataset = MHomeGes(STEPS, 'train', tmp_path)
    assert [dataset.classes[info.label] for info in dataset.videos] == ['circle', 'circle']
    assert np.asarray(dataset.load_video(0).points).shape == (60, 5)  # Without the placeholders.
    labels = [info.label for info in MHomeGes(STEPS, 'all', tmp_path, keep_unlabelled=True).videos]
    assert labels == [0, 0, None, None]  # The copy of a test person's file stays out.


def test_daily_activity_is_the_last_class_and_stays_with_its_person(tmp_path):
    write_mhomeges(tmp_path)
    dataset = MHomeGes(STEPS, 'val', tmp_path, negatives={}, drop_last=True)
    assert [(dataset.classes[info.label], info.name) for info in dataset.videos[1:]] == [
        ('clap', 'point_816_1.5m_clap[6:12]'),
        ('push', 'point_816_1.5m_push[0:6]'),
        ('push', 'point_816_1.5m_push[6:12]'),
        ('no action', 'point_816_tiny[0:6]'),
        ('no action', 'point_816_tiny[6:12]'),
    ]
    assert len(MHomeGes(STEPS, 'val', tmp_path).videos) == 6 and len(MHomeGes.classes) == 10
    shutil.rmtree(tmp_path / 'dailyRandom')
    with pytest.raises(FourdetError, match='has no negatives, like dailyRandom'):
        MHomeGes(STEPS, 'train', tmp_path, negatives={})


def test_a_folder_without_the_files_is_named(tmp_path):
    with pytest.raises(FourdetError, match=f'(?s){tmp_path}.*1_1.2m_CR.csv'):
        MTransSee(STEPS, 'train', tmp_path)
