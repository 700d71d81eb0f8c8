"""Damage inside the cache is noticed and repaired, and caching can be stopped."""

import os
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from torch.utils.data import DataLoader

from fourdet.cli import main
from fourdet.datasets import Recordings, VideoDataset, VideoInfo
from fourdet.errors import FourdetError
from fourdet.io import FrameCache, RecordingReader, Video
from fourdet.transforms import SpreadFrames
from tests import formats
from tests.datasets.conftest import logged

PIPELINE = [SpreadFrames(2)]


class Blobs(VideoDataset):
    def list_videos(self):
        return [VideoInfo(str(number)) for number in range(3)]

    def read_video(self, info):
        frames = info.rng().normal(size=(8, 100, 3))
        return Video.from_frames(frames, fps=10, point_labels=frames[..., 0] > 0)

    def __getitem__(self, index):
        return self.load_video(index).points.copy()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv('FOURDET_CACHE', str(tmp_path / 'cache'))
    return tmp_path / 'cache'


def contents(cache):
    return {path.name: path.read_bytes() for path in cache.rglob('*.npy')}


def damage(cache, pattern, place=-3):
    """Flip one bit of each file, and keep its size and its date."""
    assert (paths := list(cache.rglob(pattern)))
    for path in paths:
        status, content = path.stat(), bytearray(path.read_bytes())
        content[place] ^= 1
        path.write_bytes(content)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def as_an_earlier_release_left_it(cache):
    for path in list(cache.rglob('*.crc.json')):
        path.unlink()


@pytest.mark.parametrize('is_old', [False, True])
@pytest.mark.parametrize('part', ['points', 'labels', 'frames'])
@pytest.mark.parametrize('place', [3, -3], ids=['header', 'values'])
def test_a_damaged_entry_is_rebuilt(cache, part, place, is_old):
    Blobs(PIPELINE)
    intact = contents(cache)
    if is_old:
        as_an_earlier_release_left_it(cache)
    damage(cache, f'*.{part}.npy', place)
    dataset = Blobs(PIPELINE)
    assert np.array_equal(dataset[1], dataset.read_video(dataset.videos[1]).points)
    assert contents(cache) == intact


@pytest.mark.parametrize('pattern', ['*.crc.json', 'index.json'])
def test_damage_to_the_caches_own_notes_changes_nothing(cache, pattern):
    counts = Blobs(PIPELINE).prepare()
    for path in cache.rglob(pattern):
        path.write_text(path.read_text().replace('8', '9'))
    assert np.array_equal(Blobs(PIPELINE).prepare(), counts)


def test_an_entry_of_an_earlier_release_is_compared_once_and_not_rewritten(cache, monkeypatch):
    points = Blobs(PIPELINE)[0]
    as_an_earlier_release_left_it(cache)
    written = {path: path.stat().st_ino for path in cache.rglob('*.npy')}
    with monkeypatch.context() as patch:  # Without its source, it still opens.
        patch.setattr(Blobs, 'read_video', None)
        assert np.array_equal(Blobs(PIPELINE)[0], points)
    assert np.array_equal(Blobs(PIPELINE)[0], points)
    assert written == {path: path.stat().st_ino for path in cache.rglob('*.npy')}
    assert len(list(cache.rglob('*.crc.json'))) == 3


def test_the_first_releases_choice_of_points_is_not_taken_for_damage(cache):
    dataset = Blobs(PIPELINE, max_points=10)
    info = dataset.videos[0]
    older = dataset.read_video(info).thin(10, info.rng())
    assert not np.array_equal(dataset[0], older.points)
    dataset.cache[dataset._keys[0]] = older
    as_an_earlier_release_left_it(cache)
    assert np.array_equal(Blobs(PIPELINE, max_points=10)[0], older.points)


def test_damage_that_cannot_be_repaired_is_refused(cache, monkeypatch):
    key = next(Blobs(PIPELINE).cache.folder.glob('*.points.npy')).name.split('.')[0]
    damage(cache, '*.points.npy')
    with pytest.raises(FourdetError, match=key):
        FrameCache('Blobs')[key]
    monkeypatch.setattr(Blobs, 'read_video', None)
    with pytest.raises(FourdetError, match=str(cache)):
        Blobs(PIPELINE)[0]


@pytest.mark.filterwarnings('ignore:This DataLoader will create')
def test_a_run_checks_a_video_when_a_worker_first_loads_it_and_never_again(cache, monkeypatch):
    intact = [Blobs(PIPELINE)[index] for index in range(3)]
    damage(cache, '*.points.npy')
    damaged = contents(cache)
    monkeypatch.setattr('fourdet.datasets.clips.clip_seconds', lambda dataset: None)
    dataset = Blobs(PIPELINE)
    assert contents(cache) == damaged
    assert np.array_equal(np.concatenate(list(DataLoader(dataset, num_workers=2))), intact)
    monkeypatch.setattr(FrameCache, 'verify', None)
    assert np.array_equal([dataset[index] for index in range(3)], intact)


@pytest.fixture
def own(tmp_path):
    for label in ('push', 'wave'):
        (tmp_path / 'own' / label).mkdir(parents=True)
        for take in range(3):
            np.save(tmp_path / f'own/{label}/p{take}.npy', np.random.rand(8, 20, 3) + 1)
    return tmp_path / 'own'


@pytest.mark.parametrize('part', ['points', 'frames'])
def test_pieces_of_a_damaged_recording(cache, own, part):
    def pieces():
        dataset = Recordings(PIPELINE, 'all', own, task='pretraining', window=0.4)
        return [dataset.load_video(x).points.tolist() for x in range(len(dataset.videos))]

    intact = pieces()
    damage(cache, f'*.{part}.npy')
    assert pieces() == intact and len(intact) > 6


def limit_disk(monkeypatch, cache, size):
    """Let the cache lie on a disk of this many bytes."""

    def disk_usage(path):
        used = sum(file.stat().st_size for file in cache.rglob('*.points.npy'))
        return SimpleNamespace(total=size, free=size - used)

    monkeypatch.setattr(shutil, 'disk_usage', disk_usage)


class ManyBlobs(Blobs):
    """40 videos of 9,600 bytes of points each."""

    def list_videos(self):
        return [VideoInfo(str(number)) for number in range(40)]

    def read_video(self, info):
        return Video.from_frames(info.rng().normal(size=(8, 100, 3)), fps=10)


@pytest.mark.parametrize('workers', [1, 3])
def test_caching_stops_early_if_it_will_not_fit(cache, monkeypatch, workers):
    limit_disk(monkeypatch, cache, 300_000)
    with pytest.raises(FourdetError, match=r'0\.3 MB.*FOURDET_CACHE.*max_points.*\b100\b'):
        ManyBlobs(PIPELINE, lazy_init=True).prepare(workers)
    assert 8 <= len(list(cache.rglob('*.points.npy'))) < 20


def test_the_advice_for_a_small_disk_works(cache, monkeypatch):
    limit_disk(monkeypatch, cache, 300_000)
    assert len(ManyBlobs(PIPELINE, max_points=50)) == 40
    monkeypatch.setenv('FOURDET_SKIP_SPACE_CHECK', '1')
    assert len(ManyBlobs(PIPELINE)) == 40
    monkeypatch.delenv('FOURDET_SKIP_SPACE_CHECK')
    assert len(ManyBlobs(PIPELINE)) == 40  # What is already cached needs no space.


@pytest.mark.parametrize(('first', 'rest', 'fits'), [(40, 2, True), (2, 40, False)])
def test_the_estimate_goes_by_the_size_of_the_files(
    cache, tmp_path, monkeypatch, first, rest, fits
):
    (folder := tmp_path / 'takes').mkdir()
    for take, frames in enumerate([first] * 8 + [rest] * 12):
        np.save(folder / f'take{take:02}.npy', np.random.rand(frames, 100, 3) + 1)
    limit_disk(monkeypatch, cache, 450_000)  # The two cases need 413,000 and 595,000 bytes.
    dataset = Recordings(PIPELINE, 'all', folder, task='pretraining', lazy_init=True)
    with nullcontext() if fits else pytest.raises(FourdetError, match='max_points'):
        dataset.prepare()
    assert (len(list(cache.rglob('*.points.npy'))) == 20) == fits


def test_a_large_cache_is_announced_once(monkeypatch, log):
    monkeypatch.setattr('fourdet.datasets.caching._ANNOUNCED_BYTES', 300_000)
    ManyBlobs(PIPELINE, max_points=50)
    assert not logged(log, ' MB')
    ManyBlobs(PIPELINE)
    assert sum('0.4 MB' in text for _, text in log) == 1


def test_prepare_repairs_the_whole_cache_quietly(cache, tmp_path, capsys):
    formats.write_ntu(tmp_path / 'ntu')
    command = ['prepare', 'p4transformer/p4t_ntu60', '--data-root', str(tmp_path / 'ntu')]
    assert main(command) == 0
    assert 'Checking' not in ''.join(capsys.readouterr())  # The progress bar needs a terminal.
    intact = contents(cache)
    damage(cache, '*.points.npy')
    assert main(command) == 0
    assert contents(cache) == intact


@pytest.mark.parametrize('command', ['init', 'prepare', 'train'])
def test_ctrl_c_says_how_to_go_on_and_keeps_the_work(
    cache, own, tmp_path, monkeypatch, capsys, command
):
    monkeypatch.chdir(tmp_path)
    arguments = ['init', str(own), '--out', 'my.py']
    if command != 'init':
        assert main(arguments) == 0
        shutil.rmtree(cache)
        arguments = [command, 'my.py']
    read, original = [], Recordings.read_video

    def interrupted(self, info):
        if read:
            raise KeyboardInterrupt
        read.append(info.path)
        return original(self, info)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Recordings, 'read_video', interrupted)
        main(arguments)
    assert capsys.readouterr().err.count('same command') == 1
    if command == 'prepare':
        again, reader = [], RecordingReader.read
        monkeypatch.setattr(
            RecordingReader, 'read', lambda self, x, **k: again.append(x) or reader(self, x, **k)
        )
        assert main(arguments) == 0
        assert len(again) == 5 and read[0] not in again
