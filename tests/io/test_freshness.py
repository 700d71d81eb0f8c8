"""The cache notices when a user's files change."""

import dataclasses
import os
import time

import numpy as np
import pytest

from fourdet.datasets import Recordings
from fourdet.io import RecordingReader, Video
from fourdet.transforms import SpreadFrames
from tests import recordings as write


@pytest.fixture
def load(tmp_path):
    write.write_folder(tmp_path / 'data/take', write.sample_frames(), 'plain.npy')

    def dataset():
        options = {'task': 'pretraining', 'cache_root': tmp_path / 'cache'}
        return Recordings([SpreadFrames(1)], 'all', tmp_path / 'data', **options)

    return dataset


@pytest.mark.parametrize('keep_date', [False, True])
def test_a_frame_that_is_overwritten_in_place(tmp_path, load, keep_date):
    before = load().load_video(0)[1].copy()
    status = (path := tmp_path / 'data/take/scan_1.npy').stat()
    time.sleep(0.02)  # Let the file system's clock advance.
    np.save(path, write.sample_frames()[1] + 1)
    if keep_date:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.array_equal(load().load_video(0)[1], before + 1)


def test_entries_of_an_earlier_release_are_kept_unless_it_misread(load, monkeypatch):
    dataset = load()
    (entry,) = dataset.cache.folder.glob('*.points.npy')
    written, index = entry.stat().st_mtime_ns, dataset.cache.folder / 'index.json'
    index.unlink()  # Earlier releases wrote no confirmations.
    points = load().load_video(0).points.copy()
    assert entry.stat().st_mtime_ns == written

    dataset.cache[entry.name.split('.')[0]] = Video.from_frames([np.zeros((9, 3))], fps=10)
    index.unlink()
    dataset = load()
    assert np.array_equal(dataset.load_video(0).points, points)
    assert dataset.prepare().tolist() == [[5, 0]]
    monkeypatch.delattr(RecordingReader, 'read')  # Once confirmed, no file is read again.
    assert np.array_equal(load().load_video(0).points, points)


def test_settings_that_are_unused_change_no_key():
    assert list(RecordingReader().to_settings()) == [
        'fps', 'channels', 'intrinsics', 'topic', 'key', 'bounds', 'poses', 'max_points',
        'split_gap', 'bin_columns',
    ]  # fmt: skip
    reader = RecordingReader(scale=2, keep_origin=False)
    assert RecordingReader.from_settings(reader.to_settings()) == reader
    assert RecordingReader.from_settings(dataclasses.asdict(reader)) == reader
