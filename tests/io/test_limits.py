"""Files that are truncated, too large or damaged, or that try to run code."""

import io
import itertools
import pickle
import sys
import tracemalloc
import zipfile

import cv2
import h5py
import numpy as np
import pytest
import scipy.io

from fourdet.cli import main
from fourdet.datasets import HOI4D
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.formats.matlab import read_mat
from fourdet.transforms import SpreadFrames
from tests import recordings as write
from tests.fuzzing import TARGETS, fuzz
from tests.helpers import Marker
from tests.io import writers

READER = RecordingReader(intrinsics=write.CAMERA)
TABLES = ('xyz', 'txt', 'csv')


def npy_header(shape, descr='<f4'):
    header = {'descr': descr, 'fortran_order': False, 'shape': shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


def ply(form, count):
    fields = ''.join(f'property float {axis}\n' for axis in 'xyz')
    return f'ply\nformat {form} 1.0\nelement vertex {count}\n{fields}end_header\n1 2 3\n'.encode()


def pcd(form, count):
    text = f'FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {count}\n'
    return f'{text}POINTS {count}\nDATA {form}\n'.encode()


def zipped(member):
    with zipfile.ZipFile(stream := io.BytesIO(), 'w', zipfile.ZIP_DEFLATED) as archive:
        archive.writestr('points.npy', member)
    return stream.getvalue()


def assert_refused_cheaply(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(FourdetError, match=f'{path.name}: .*({message})'):
            READER.read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize('kind', [k for k in write.FRAME_WRITERS if k[-3:] not in TABLES])
@pytest.mark.parametrize('lost', [17, 40])
def test_a_truncated_frame(tmp_path, kind, lost):
    write.FRAME_WRITERS[kind](path := tmp_path / kind, write.sample_frames()[2])
    # Half a line of text may still be a row of numbers, so cut more of it.
    path.write_bytes(path.read_bytes()[: -lost * (3 if kind.startswith('text') else 1) - 1])
    assert_refused_cheaply(path, 'truncated')


@pytest.mark.parametrize('kind', ['binary.ply', 'binary.pcd', 'plain.npy'])
def test_a_frame_that_lacks_exactly_one_point(tmp_path, kind):
    write.FRAME_WRITERS[kind](path := tmp_path / kind, write.sample_frames()[2])
    path.write_bytes(path.read_bytes()[:-16])
    assert_refused_cheaply(path, 'truncated')


@pytest.mark.parametrize('name', ['a.npy', 'a.npz', 'time_last.mat', 'a.h5', 'a.png', 'a.avi'])
def test_truncated_depths(tmp_path, name):
    others = {'a.png': lambda path, x: cv2.imwrite(str(path), x[0]), 'a.avi': writers.write_movie}
    (write.DEPTH_WRITERS | others)[name](path := tmp_path / name, write.sample_depths())
    path.write_bytes(path.read_bytes()[:-40])
    assert_refused_cheaply(path, 'truncated')


def test_arrays_that_unpack_past_the_limit(tmp_path, monkeypatch):
    points = np.zeros((100, 1000, 3), 'f4')
    np.savez_compressed(tmp_path / 'a.npz', points=points)
    scipy.io.savemat(tmp_path / 'a.mat', {'points': points}, do_compression=True)
    with h5py.File(tmp_path / 'a.h5', 'w') as file:
        file.create_dataset('points', data=points, compression='gzip')
    monkeypatch.setenv('FOURDET_MAX_UNPACKED_BYTES', '1e6')
    for name in ('a.npz', 'a.mat', 'a.h5'):
        assert_refused_cheaply(tmp_path / name, '1,200,.*FOURDET_MAX_UNPACKED_BYTES')


@pytest.mark.parametrize(
    ('name', 'start', 'size', 'limit'),
    [
        ('a.bin', b'', 16 * 20_000_001, 'POINTS'),
        ('a.ply', ply('binary_little_endian', 20_000_001), 3 * 10**8, 'POINTS'),
        ('a.ply', ply('ascii', 20_000_001), 3 * 10**8, 'POINTS'),
        ('a.pcd', pcd('binary', 20_000_001), 3 * 10**8, 'POINTS'),
        ('a.npy', npy_header((20_000_001, 3)), 3 * 10**8, 'POINTS'),
        ('a.npy', npy_header((2, 20_000_001, 3)), 5 * 10**8, 'POINTS'),
        ('a.npy', npy_header((2_000_001, 32, 3)), 8 * 10**8, 'FRAMES'),
        ('a.npy', npy_header((2000, 10**6, 3)), 25 * 10**9, 'UNPACKED_BYTES'),
        ('a.csv', b'frame,x,y,z\n', 17 * 10**9, 'UNPACKED_BYTES'),
        ('a.bag', b'', 201 * 10**9, 'FILE_BYTES'),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_files_past_a_limit(tmp_path, name, start, size, limit):
    with (tmp_path / name).open('wb') as stream:
        stream.write(start)
        stream.truncate(size)  # A hole, which takes no disk.
    assert_refused_cheaply(tmp_path / name, f'FOURDET_MAX_{limit}')


@pytest.mark.parametrize(('limit', 'enough'), [('POINTS', 20), ('FRAMES', 5)])
@pytest.mark.parametrize('kind', [*write.FRAME_WRITERS, *write.VIDEO_WRITERS])
def test_users_set_the_limits(tmp_path, monkeypatch, kind, limit, enough):
    if kind in write.FRAME_WRITERS:
        write.write_folder(tmp_path / kind, write.sample_frames(), kind)
    else:
        write.VIDEO_WRITERS[kind](tmp_path / kind, write.sample_frames())
    monkeypatch.setenv(f'FOURDET_MAX_{limit}', '4')
    with pytest.raises(FourdetError, match=f'FOURDET_MAX_{limit}'):
        READER.read(tmp_path / kind)
    monkeypatch.setenv(f'FOURDET_MAX_{limit}', str(enough))
    assert len(READER.read(tmp_path / kind).video) == 5


@pytest.mark.parametrize('target', TARGETS)
def test_damaged_files_give_our_own_errors(tmp_path, target):
    count, accepted, failures = fuzz(target, tmp_path, runs=250)
    assert failures == [] and 0 < accepted < count


@pytest.mark.parametrize('packed', [False, True])
def test_only_numeric_matlab_variables_are_read(tmp_path, packed):
    arrays = {
        kind: np.arange(24).reshape(2, 3, 4).astype(kind) for kind in ('f4', 'f8', 'i2', 'u1')
    }
    others = {'text': 'a', 'fields': {'a': 1}, 'complex': 1j, 'tiny': np.uint8(7)}
    cells = write.ragged([np.ones((2, 3)), np.empty((0, 0))])
    scipy.io.savemat(tmp_path / 'a.mat', arrays | others | {'cells': cells}, do_compression=packed)
    ours = read_mat(tmp_path / 'a.mat')
    assert list(ours) == [*arrays, 'tiny', 'cells']
    for name, array in arrays.items():
        assert ours[name].dtype == array.dtype and np.array_equal(ours[name], array)
    assert [cell.shape for cell in ours['cells']] == [(2, 3), (0, 0)]


def test_matlab_7_3(tmp_path):
    with h5py.File(tmp_path / 'a.mat', 'w', userblock_size=512) as file:
        frames = enumerate(write.sample_frames())
        links = [file.create_dataset(f'#refs#/{n}', data=frame.T).ref for n, frame in frames]
        file.create_dataset('pc', data=[links], dtype=h5py.ref_dtype)
    points = np.concatenate(write.sample_frames())[:, :3]
    assert np.array_equal(READER.read(tmp_path / 'a.mat').video.points, points)


@pytest.mark.parametrize('name', ['a.npy', 'a.npz', 'bare.npy', 'a.mat', 'a.h5', 'labels.csv'])
@pytest.mark.parametrize('payload', ['call', 'import'])
def test_data_files_run_no_code(tmp_path, monkeypatch, capsys, name, payload):
    marker = tmp_path / 'ran'
    (tmp_path / 'planted.py').write_text(f'open({str(marker)!r}, "w")\nthing = 1')
    monkeypatch.syspath_prepend(tmp_path)
    pickled = pickle.dumps(Marker(marker), 2) if payload == 'call' else b'cplanted\nthing\n.'
    array = npy_header((1,), '|O') + pickled
    folder = tmp_path / 'data'
    folder.mkdir()
    (folder / 'good.csv').write_text(write.table_text(write.sample_frames()))
    (folder / name).write_bytes({'a.npy': array, 'a.npz': zipped(array)}.get(name, pickled))
    assert main(['init', str(folder), '--out', str(tmp_path / 'my.py')]) == 1
    assert f'Cannot read {folder / name}' in capsys.readouterr().err
    assert not marker.exists() and 'planted' not in sys.modules
    pickle.loads(pickled)  # The payload does work.
    assert marker.exists()
    sys.modules.pop('planted', None)


def test_a_manifest_cannot_write_code_into_the_config(tmp_path):
    from fourdet.engine import load_config

    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    labels = [f"'+str({code})+'", f'a\n{code}\n#', f"\\'),{code},('", "{{ '$HOME:x' }}{{_base_.a}}"]
    (folder := tmp_path / 'data').mkdir()
    rows = ['path,label,group']
    for number, (label, group) in enumerate(itertools.product(labels, repeat=2)):
        frames = np.random.default_rng(number).normal(size=(4, 20, 4))
        (folder / f'{number}.csv').write_text(write.table_text(list(frames)))
        rows.append(f'{number}.csv,"{label}","{group}"')
    (folder / 'labels.csv').write_text('\n'.join(rows))
    assert main(['init', str(folder), '--out', str(tmp_path / 'my.py')]) == 0
    assert sorted(load_config(tmp_path / 'my.py').recordings.classes) == sorted(labels)
    assert not (tmp_path / 'ran').exists()


def test_files_cannot_point_to_other_files(tmp_path):
    np.ones((2, 20, 3), 'f4').tofile(tmp_path / 'private')
    with h5py.File(tmp_path / 'train1.h5', 'w') as file:
        file.create_dataset('pcd', (2, 20, 3), 'f4', external=[(str(tmp_path / 'private'), 0, 480)])
    with pytest.raises(FourdetError, match='train1.h5.*/pcd'):
        READER.read(tmp_path / 'train1.h5')
    with pytest.raises(FourdetError, match='train1.h5.*/pcd'):
        HOI4D([SpreadFrames(1)], 'trainval', tmp_path)
    (tmp_path / 'a.avi').write_text("ffconcat version 1.0\nfile 'private'\n")
    with pytest.raises(FourdetError, match='a.avi.*AVI'):
        READER.read(tmp_path / 'a.avi')
