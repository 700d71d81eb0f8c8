"""A format's library is imported only when a file of that format is read."""

import subprocess
import sys

import pytest

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from tests import recordings as write
from tests.helpers import ROOT
from tests.io import writers

LIBRARIES = ('cv2', 'dateutil', 'h5py', 'laspy', 'mcap', 'pandas', 'plyfile', 'psutil', 'pypcd4')


def test_arrays_need_only_numpy_and_scipy():
    code = f"""
import sys
sys.modules.update(dict.fromkeys({(*LIBRARIES, 'PIL', 'av', 'pyarrow', 'rosbags', 'torch')}))
import fourdet.io.sources
print(len(fourdet.io.RecordingReader().read([[[1, 2, 3]], [[4, 5, 6]]]).video))
"""
    assert subprocess.check_output([sys.executable, '-c', code], cwd=ROOT, text=True) == '2\n'


@pytest.mark.parametrize(
    ('name', 'writer', 'content', 'missing', 'advice'),
    [
        ('a.ply', write.write_ply, write.sample_frames()[0], 'plyfile', 'plyfile'),
        ('a.pcd', write.write_pcd, write.sample_frames()[0], 'pypcd4', 'pypcd4'),
        ('a.h5', write.VIDEO_WRITERS['numbered.h5'], write.sample_frames(), 'h5py', 'h5py'),
        ('depth', write.write_depth_folder, write.sample_depths(), 'PIL.Image', 'pillow'),
        ('a.avi', writers.write_movie, write.sample_depths(), 'cv2', 'opencv-python'),
        ('a.mkv', lambda path, _: path.touch(), None, 'av', r"'fourdet\[matroska]'"),
        ('a.csv', write.VIDEO_WRITERS['table.csv'], write.sample_frames(), 'pandas', 'pandas'),
        ('a.las', lambda path, _: path.touch(), None, 'laspy', r"'fourdet\[las]'"),
        ('a.feather', lambda path, _: path.touch(), None, 'pyarrow', r"'fourdet\[parquet]'"),
        ('a.bag', lambda path, _: path.touch(), None, 'rosbags.typesys', r"'fourdet\[ros]'"),
    ],
    ids=lambda value: value if isinstance(value, str) else '',
)
def test_a_missing_library_is_named(tmp_path, monkeypatch, name, writer, content, missing, advice):
    writer(tmp_path / name, content)
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(FourdetError, match=f'{name}.*pip install {advice}'):
        RecordingReader(intrinsics=write.CAMERA).read(tmp_path / name)
