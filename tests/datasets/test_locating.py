"""``data_root`` may be an archive, and missing data is explained."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fourdet.datasets import MSRAction3D, Recordings
from fourdet.errors import FourdetError
from fourdet.transforms import SpreadFrames
from tests.helpers import write_sdepth

PIPELINE = [SpreadFrames(2)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('FOURDET_CACHE', str(tmp_path / 'cache'))


def packed_video(archive, kind='zip', action=1):
    """An archive with one made-up MSR-Action3D video, two folders deep."""
    (folder := Path(f'source{action}/MSR/Depth')).mkdir(parents=True, exist_ok=True)
    write_sdepth(folder / f'a0{action}_s01_e01_sdepth.bin', np.full((3, 4, 4), 500 + action))
    return Path(shutil.make_archive(archive, kind, f'source{action}'))


@pytest.mark.parametrize('kind', ['zip', 'tar', 'gztar', 'xztar'])
def test_an_archive_reads_as_its_folder_does_and_is_unpacked_once(kind, monkeypatch):
    archive = packed_video('msr', kind)
    points = MSRAction3D(PIPELINE, data_root='source1').load_video(0).points
    assert np.array_equal(MSRAction3D(PIPELINE, data_root=archive).load_video(0).points, points)
    monkeypatch.setattr('fourdet.io.archives.unpack', None)
    assert len(MSRAction3D(PIPELINE, data_root=archive)) == 1


def test_archives_inside_an_archive_or_in_the_datasets_folder():
    packed_video('data/msr_action3d/first', 'gztar')
    packed_video('data/msr_action3d/second', action=2)
    Path('data/msr_action3d/README.txt').touch()
    for root in (None, shutil.make_archive('outer', 'zip', 'data')):
        assert [info.label for info in MSRAction3D(PIPELINE, data_root=root).videos] == [0, 1]


def test_unrelated_archives_are_not_unpacked():
    packed_video('downloads/holiday')
    Path('downloads/letter.pdf').touch()
    with pytest.raises(FourdetError, match='--data-root'):
        MSRAction3D(PIPELINE, data_root='downloads')
    assert not Path('cache').exists()


def test_own_recordings_in_an_archive_keep_their_names():
    Path('takes').mkdir()
    np.save('takes/1.npy', np.random.default_rng(0).random((4, 20, 3)))
    for label in ('push', 'wave'):
        shutil.make_archive(f'top/gestures/{label}', 'zip', 'takes')
    archive = shutil.make_archive('own', 'zip', 'top')
    dataset = Recordings(PIPELINE, 'all', archive, classes=['push', 'wave'])
    assert [(x.name, x.label) for x in dataset.videos] == [('push/1.npy', 0), ('wave/1.npy', 1)]


@pytest.mark.parametrize('kind', ['zip', 'gztar'])
@pytest.mark.parametrize('fault', ['cut', 'changed'])
def test_a_damaged_archive_is_named_and_leaves_nothing(kind, fault):
    archive = packed_video('msr', kind)
    content = bytearray(archive.read_bytes())
    if fault == 'cut':
        del content[len(content) // 2 :]
    else:  # The stored CRC, so that only a comparison can tell.
        content[content.rindex(b'PK\1\2') + 16 if kind == 'zip' else -8] ^= 1
    archive.write_bytes(content)
    with pytest.raises(FourdetError, match=archive.name):
        MSRAction3D(PIPELINE, data_root=archive)
    assert list(Path('cache/unpacked').iterdir()) == []


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with zipfile.ZipFile('msr.zip', 'w') as archive:
        archive.writestr('../../../escaped', 'text')
    with pytest.raises(FourdetError, match='msr.zip'):
        MSRAction3D(PIPELINE, data_root='msr.zip')
    assert not list(tmp_path.rglob('escaped'))


@pytest.mark.parametrize(
    ('root', 'command'),
    [('a/Depth.rar', 'bsdtar -xf'), ('a', 'bsdtar -xf'), ('a.zip', 'bsdtar'), ('b.7z.001', '7z x')],
)
def test_rar_and_7z_get_the_command_that_unpacks_them(root, command):
    Path('a').mkdir()
    for name in ('a/Depth.rar', 'b.7z.001'):
        Path(name).touch()
    shutil.make_archive('a', 'zip', 'a')
    with pytest.raises(FourdetError, match=f'{command}.*data/msr_action3d'):
        MSRAction3D(PIPELINE, data_root=root)


def test_missing_data_names_the_download_in_one_line():
    with pytest.raises(FourdetError, match='fourdet download msr_action3d') as error:
        MSRAction3D(PIPELINE)
    assert len(str(error.value).splitlines()) == 1
