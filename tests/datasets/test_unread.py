"""A benchmark counts whatever it leaves out of its folder."""

import logging
import shutil

import numpy as np
import pytest

from fourdet import datasets
from fourdet.datasets.negatives import list_unlabelled
from fourdet.errors import FourdetError
from fourdet.io.sources import Source
from fourdet.transforms import SpreadFrames
from tests import formats
from tests.datasets.conftest import logged

# For each dataset: its settings, and the file or folder of one training video.
BENCHMARKS = {
    'MSRAction3D': ({}, 'a01_s01_e01_sdepth.bin'),
    'NTU60': ({}, 'S001C001P001R001A001'),
    'SHREC17': ({}, 'essai_1'),
    'NvGesture': ({}, 'sk_depth.avi'),
    'HOI4D': ({'val_videos': 2}, 'train1.h5'),
    'Synthia4D': ({}, 'SYNTHIA-SEQS-01-DAWN-000000.npz'),
    'SemanticKITTI': ({}, '00'),
    'MHomeGes': ({'negatives': {}}, 'point_804_1.5m_clap.csv'),
    'MTransSee': ({}, '1_1.2m_CR.csv'),
}


def listed(kind, root):
    settings = BENCHMARKS[kind][0]
    return getattr(datasets, kind)([SpreadFrames(1)], 'train', root, lazy_init=True, **settings)


@pytest.mark.parametrize('kind', BENCHMARKS)
def test_stray_files_and_second_copies_are_counted(tmp_path, log, kind):
    formats.WRITERS[getattr(datasets, kind).folder](tmp_path)
    for name in ('README.md', 'LICENSE', '.DS_Store'):
        (tmp_path / name).touch()
    clean = listed(kind, tmp_path)
    assert not logged(log, str(tmp_path))  # The files of the other splits are not unread.

    video = min(tmp_path.rglob(BENCHMARKS[kind][1]))
    (backup := tmp_path / 'old/a/b/c/d').mkdir(parents=True)
    (shutil.copytree if video.is_dir() else shutil.copy)(video, backup / video.name)
    for name in ('notes.docx', 'old/a.xyz', 'old/b.xyz'):
        (tmp_path / name).touch()
    assert listed(kind, tmp_path).videos == clean.videos
    assert logged(log, '1 .docx', '2 .xyz', f'old/a/b/c/d/{video.name}')


def test_ntu_counts_the_videos_of_ntu_120_and_the_images_beside_an_npz(tmp_path, log):
    for name in ('P001R001A001', 'P001R001A061', 'P041R001A062'):
        (tmp_path / f'S001C001{name}').mkdir()
    (tmp_path / 'S001C001P001R001A001.npz').touch()
    assert [info.path.suffix for info in listed('NTU60', tmp_path).videos] == ['.npz']
    assert logged(log, '2 folders', 'A061', '120', '1 folder (S001C001P001R001A001)')


def test_shrec_counts_the_images_beside_its_processed_arrays_by_folder(tmp_path, log):
    formats.write_shrec(tmp_path)
    formats.write_shrec(tmp_path, processed=True)
    listed('SHREC17', tmp_path)
    assert logged(log, '2 folders', 'SHREC2017/gesture_1') and not logged(log, '.png')


def test_synthia_counts_frames_outside_its_lists_and_splits(tmp_path, log):
    formats.write_synthia(tmp_path)
    (tmp_path / 'train_raw.txt').write_text('SYNTHIA-SEQS-01-DAWN/point_clouds/000001.ply\n')
    (tmp_path / 'SYNTHIA-SEQS-04-SPRING-000000.npz').touch()
    listed('Synthia4D', tmp_path)
    assert logged(log, '3 .npz')


def test_a_list_that_was_cut_short_gets_a_warning(tmp_path, log):
    formats.write_nvgesture(tmp_path, processed=True)
    listed('NvGesture', tmp_path)
    assert logged(log, ' 4 ', '1,050', level=logging.WARNING)


def test_a_folder_without_videos_says_what_it_has(tmp_path):
    (tmp_path / '1_back_1.2m_CR.csv').touch()
    with pytest.raises(FourdetError, match='1_back_1.2m_CR.csv.*reflectors=True'):
        listed('MTransSee', tmp_path)


def test_a_folder_of_negatives_counts_what_it_leaves_out(tmp_path):
    for name in ('a.pcap', 'b.pcap', 'README.md'):
        (tmp_path / name).touch()
    with pytest.raises(FourdetError, match=r'2 \.pcap'):
        list_unlabelled([tmp_path], Source())
    np.save(tmp_path / 'idle.npy', np.ones((5, 20, 3)))
    with pytest.warns(UserWarning, match=r'2 \.pcap') as caught:
        assert [entry.path.name for entry in list_unlabelled([tmp_path], Source())] == ['idle.npy']
    assert 'README' not in str(caught[0].message)
