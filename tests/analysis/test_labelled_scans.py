"""The files of labelled points follow their standards. They are parsed here without a library."""

import json
import struct

import numpy as np
import pytest

from fourdet.analysis.labelled_scans import LabelledScan, scans_folder, write_scan
from fourdet.io.label_maps import LabelMap

XYZ = np.array([[4e5, 5e6, 1.5], [4e5 + 2, 5e6 - 3, 0.25], [4e5 - 1, 5e6 + 7, 9.0]])
# Point format 7 of the ASPRS LAS 1.4 specification, followed by our extra bytes.
LAS_POINT = np.dtype(
    {
        'names': ['xyz', 'returns', 'flags', 'classification', 'rgb', 'label'],
        'formats': ['3<i4', 'u1', 'u1', 'u1', '3<u2', '<i2'],
        'offsets': [0, 14, 15, 16, 30, 36],
    }
)


def written(folder, kind, ids=(10, 40), points=3):
    """The bytes of a scan whose points have the first class, the last class and no class."""
    label_map = LabelMap([f'Straße\n{id_}' for id_ in ids], list(ids))
    predicted = np.array([0, len(ids) - 1, -1])[:points]
    scan = LabelledScan(0, XYZ[:points], predicted, None, predicted, ['A warning, in µm.'])
    write_scan(scan, label_map, kind, folder, 'drive')
    return (scans_folder(folder, 'drive', kind) / f'000000.{kind}').read_bytes()


def las_points(data):
    (start,) = struct.unpack_from('<I', data, 96)
    return np.frombuffer(data, LAS_POINT, offset=start)


@pytest.mark.parametrize('count', [3, 0])
def test_las_header(tmp_path, count):
    data = written(tmp_path, 'las', points=count)
    assert (data[:4], data[24:26]) == (b'LASF', b'\1\4')
    assert struct.unpack_from('<H', data, 6) == (0b10000,)  # Only the WKT flag is set.
    assert struct.unpack_from('<H', data, 94) == (375,)
    assert struct.unpack_from('<BH', data, 104) == (7, LAS_POINT.itemsize)
    assert struct.unpack_from('<6I', data, 107) == (0,) * 6  # Format 7 has no legacy counts.
    assert struct.unpack_from('<16Q', data, 247) == (count, count, *[0] * 14)
    assert len(las_points(data)) == count


def test_las_points(tmp_path):
    data = written(tmp_path, 'las')
    points = las_points(data)
    scale, offset = np.reshape(struct.unpack_from('<6d', data, 131), (2, 3))
    np.testing.assert_allclose(points['xyz'] * scale + offset, XYZ, rtol=0, atol=1e-3)
    bounds = np.reshape(struct.unpack_from('<6d', data, 179), (3, 2))
    np.testing.assert_allclose(bounds.T, [XYZ.max(axis=0), XYZ.min(axis=0)], rtol=0, atol=1e-3)
    assert points['returns'].tolist() == [0x11] * 3  # Return 1 of 1.
    assert not points['flags'].any() and points['rgb'].min() > 255  # Colours have 16 bits.


@pytest.mark.parametrize(
    ('ids', 'expected'),
    [
        ((2, 6), [2, 6, 0]),
        ((22, 255), [22, 255, 0]),
        ((10, 40), [64, 65, 0]),
        ((2, 8), [64, 65, 0]),
        ((2, 12), [64, 65, 0]),
        ((2, 259), [64, 65, 0]),
        ((-2, 6), [64, 65, 0]),
        (range(200), [64, 1, 0]),
    ],
)
def test_las_classification_never_has_a_reserved_value(tmp_path, ids, expected):
    points = las_points(written(tmp_path, 'las', ids))
    assert points['classification'].tolist() == expected
    assert points['label'].tolist() == [ids[0], ids[-1], -1]


@pytest.mark.parametrize('count', [3, 0])
def test_ply(tmp_path, count):
    header, body = written(tmp_path, 'ply', points=count).split(b'end_header\n')
    magic, encoding, classes, warnings, *elements = header.decode('ascii').splitlines()
    assert (magic, encoding) == ('ply', 'format binary_little_endian 1.0')
    assert json.loads(classes.removeprefix('comment classes '))['40'] == 'Straße\n40'
    assert warnings.startswith('comment ')
    assert elements == [
        f'element vertex {count}',
        *(f'property double {axis}' for axis in 'xyz'),
        *(f'property uchar {color}' for color in ('red', 'green', 'blue')),
        'property short label',
    ]
    rows = list(struct.iter_unpack('<3d3Bh', body))
    assert [list(row[:3]) for row in rows] == XYZ[:count].tolist()
    assert [row[-1] for row in rows] == [10, 40, -1][:count]


@pytest.mark.parametrize(('ids', 'expected'), [((10, 259), (10, 259, 0)), ((-2, 6), (65534, 6, 0))])
def test_semantickitti_labels_leave_the_instance_bits_empty(tmp_path, ids, expected):
    assert struct.unpack('<3I', written(tmp_path, 'label', ids)) == expected
