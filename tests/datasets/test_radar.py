import logging
import shutil

import numpy as np
import pytest

from fourdet.datasets import MHomeGes, MTransSee
from fourdet.errors import FourdetError
from fourdet.transforms import SpreadFrames
from tests.datasets.conftest import logged
from tests.formats import radar_csv, write_mhomeges, write_mtranssee

STEPS = [SpreadFrames(1)]


def write(root, seeds):
    for name, seed in seeds.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(radar_csv(2, seed))


def files(dataset):
    return sorted({info.path.name for info in dataset.videos})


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


def test_misspelt_and_missing_gestures_and_placeholder_points(tmp_path, log):
    names = ['804_1.5m_circcle', '804_1.8m_circle]', '804_2.4m_', '806_2.4m_rotate']
    for seed, name in enumerate(names):
        (tmp_path / f'point_{name}.csv').write_text(radar_csv(1, seed, [[0, 0, 0, 0, 5]]))
    dataset = MHomeGes(STEPS, 'train', tmp_path)
    assert [dataset.classes[info.label] for info in dataset.videos] == ['circle', 'circle']
    assert np.asarray(dataset.load_video(0).points).shape == (60, 5)  # Without the placeholders.
    assert logged(log, '2 .csv', 'keep_unlabelled')
    labels = [info.label for info in MHomeGes(STEPS, 'all', tmp_path, keep_unlabelled=True).videos]
    assert labels == [0, 0, None, None]


@pytest.mark.parametrize(
    ('kind', 'name', 'listed', 'other'),
    [(MHomeGes, 'point_{}_1.5m_z.csv', 804, 820), (MTransSee, '{}_1.5m_CR.csv', 1, 25)],
)
def test_people_outside_the_splits_are_an_option(tmp_path, log, kind, name, listed, other):
    write(tmp_path, {name.format(person): person for person in (listed, other)})
    for split in ('train', 'all'):
        assert people(kind(STEPS, split, tmp_path)) == [listed]
        assert people(kind(STEPS, split, tmp_path, other_people=True)) == [listed, other]
    assert logged(log, name.format(other), 'other_people')


def test_a_split_of_an_unexpected_size_gets_a_warning(tmp_path, log, monkeypatch):
    write(tmp_path, {'1_1.2m_CR.csv': 0, '2_1.2m_CR.csv': 1, '25_1.2m_CR.csv': 2})
    MTransSee(STEPS, 'train', tmp_path)
    assert logged(log, ' 2 ', '715', level=logging.WARNING)
    for expected, warns in (1, True), (2, False):
        log.clear()
        monkeypatch.setattr(MTransSee, 'expected_files', {'train': expected})
        MTransSee(STEPS, 'train', tmp_path, other_people=True)
        assert logged(log, level=logging.WARNING) == warns


def test_reflector_files_are_an_option_and_all_unread_files_are_counted(tmp_path, log):
    plain, beside = 'experimental_scenario_without_reflectors', 'five_scenarios_with_reflectors'
    names = [
        f'{plain}/1_positionFree/1_1.2m_CR.csv',
        f'{plain}/1_positionFree/1_1.2m_CR (1).txt',
        f'{plain}/1_positionFree/old/1_1.2m_CR.csv',
        f'{plain}/1_positionFree/1_KO.csv',
        f'{plain}/15_positionFree/15_1.2m_CR.csv',
        f'{beside}/1_back_positionFree/1_back_1.2m_CR.csv',
        f'{beside}/15_chair_positionFree/15_chair_1.2m_UP.csv',
    ]
    write(tmp_path, {name: seed for seed, name in enumerate(names)})
    assert files(MTransSee(STEPS, 'train', tmp_path)) == ['1_1.2m_CR.csv']
    assert logged(log, '2 .csv', 'reflectors=True', '1 .txt', '1_KO.csv', 'old/1_1.2m_CR.csv')
    assert not logged(log, '15_1.2m_CR.csv')  # The test split reads it.
    trained = MTransSee(STEPS, 'train', tmp_path, reflectors=True)
    assert files(trained) == ['1_1.2m_CR.csv', '1_back_1.2m_CR.csv']
    tested = MTransSee(STEPS, 'test', tmp_path, reflectors=True)
    assert {(info.group, info.label) for info in tested.videos} == {(15, 0), (15, 4)}


def test_copies_are_dropped_within_and_across_splits(tmp_path, log, monkeypatch):
    kept = {
        'train': {'2_1.5m_CR.csv': 0},
        'val': {'12_1.2m_KO.csv': 1},
        'test': {'17_1.2m_UP.csv': 2},
    }
    copies = {
        '10_1.5m_CR.csv': 0,
        '1_1.2m_KO.csv': 1,
        '1_1.2m_PL.csv': 2,
        '13_1.2m_UP.csv': 2,
        '19_1.2m_UP.csv': 2,
        '15_1.2m_.csv': 2,  # The labelled one is kept, although this name comes first.
    }
    write(tmp_path, kept['train'] | kept['val'] | kept['test'] | copies)
    resaved = tmp_path / '19_1.2m_UP.csv'
    resaved.write_bytes(resaved.read_bytes().replace(b'\n', b'\r\n'))
    for split, names in kept.items():
        assert files(MTransSee(STEPS, split, tmp_path, keep_unlabelled=True)) == list(names)
    assert logged(log, 'test', '19_1.2m_UP.csv', '17_1.2m_UP.csv')

    with monkeypatch.context() as patch:  # A later run reads and hashes nothing.
        patch.setattr(MTransSee, 'read_video', None)
        patch.setattr('fourdet.datasets.caching.CachedVideos.video', None)
        everything = MTransSee(STEPS, 'all', tmp_path, lazy_init=True)
    assert files(everything) == ['12_1.2m_KO.csv', '17_1.2m_UP.csv', '2_1.5m_CR.csv']

    resaved.write_text(radar_csv(2, seed=3))
    assert files(MTransSee(STEPS, 'test', tmp_path)) == ['17_1.2m_UP.csv', '19_1.2m_UP.csv']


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
    with pytest.raises(FourdetError, match='dailyRandom'):
        MHomeGes(STEPS, 'train', tmp_path, negatives={})


def test_a_folder_without_the_files_is_named(tmp_path):
    with pytest.raises(FourdetError, match=f'(?s){tmp_path}.*1_1.2m_CR.csv'):
        MTransSee(STEPS, 'train', tmp_path)
