"""NumPy and HDF5 files are unpacked piece by piece into a temporary file."""

import tracemalloc

import h5py
import numpy as np
import pytest
import scipy.io

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, paging
from fourdet.io.formats import hdf5, npy

READER = RecordingReader(intrinsics=(99, 99, 80, 60))


def write_h5(path, depths):
    with h5py.File(path, 'w') as file:
        file['odd'] = np.zeros(3, 'u1')
        file.create_dataset('depth', data=depths.astype('>u2'), compression='gzip')


def write_mat(path, depths):
    scipy.io.savemat(
        path, {'odd': np.uint8(1), 'depth': depths.transpose(1, 2, 0)}, do_compression=True
    )


WRITERS = {
    'a.npz': lambda path, x: np.savez_compressed(path, note='text', depth=x),
    'fortran.npz': lambda path, x: np.savez(path, depth=np.asfortranarray(x)),
    'frames.npz': lambda path, x: np.savez(path, *x),
    'a.h5': write_h5,
    'packed.mat': write_mat,
}


@pytest.fixture
def depths(monkeypatch):
    """7.7 MB, which is long for readers whose pieces are this small."""
    sizes = [(paging, '_LARGEST_IN_MEMORY'), (hdf5, '_SLAB_BYTES'), (npy, '_LARGEST_UNMAPPED')]
    for module, name in (*sizes, (npy, '_PIECE_BYTES')):
        monkeypatch.setattr(module, name, 100_003)
    depths = np.zeros((200, 120, 160), np.uint16)
    depths[:, 50:55, 70:77] = np.random.default_rng(0).integers(1, 5000, (200, 5, 7))
    return depths


@pytest.mark.parametrize('name', ['a.npz', 'fortran.npz', 'frames.npz', 'a.h5'])
def test_a_long_recording_is_never_in_memory(name, depths, tmp_path):
    WRITERS[name](tmp_path / name, depths)
    tracemalloc.start()
    video = READER.read(tmp_path / name).video
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < depths.nbytes / 3
    np.testing.assert_array_equal(video.points, READER.read(depths).video.points)


@pytest.mark.parametrize('name', ['a.npz', 'packed.mat'])
def test_damage_near_the_end_is_reported(name, depths, tmp_path):
    WRITERS[name](tmp_path / name, depths)
    data = bytearray((tmp_path / name).read_bytes())
    data[-2000] ^= 0xFF
    (tmp_path / name).write_bytes(data)
    with pytest.raises(FourdetError, match=f'{name}.*damaged'):
        READER.read(tmp_path / name)
