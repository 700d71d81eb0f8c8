import pytest

from fourdet.errors import FourdetError
from fourdet.io.label_maps import LabelMap
from fourdet.scaffold.point_classes import read_label_map

BENCHMARK = """
labels: {0: unlabeled, 10: car, 40: 'no', 252: moving-car}
learning_map: {0: 0, 252: 1, 10: 1, 40: 2}
learning_map_inv: {0: 0, 1: 10, 2: 40}
learning_ignore: {0: True, 1: False, 2: False}
"""


@pytest.mark.parametrize(
    ('name', 'text'),
    [
        ('map.csv', 'id,name\n0,\n10,car\n252,car\n40,no\n'),
        ('map.csv', '\ufeffClass;Colour;ID\r\nunlabeled;;0\r\ncar ;red;10\r\ncar;;252,0\r\nno;;40'),
        ('map.txt', 'id name\n0 ignore\n\n10 car\n252 car\n40 no\n'),
        ('map.yaml', '0:\n10: car  # Parked.\n252: car\n40: no\n'),
        ('map.json', '{\n\t"0": null, "10": "car", "252": "car", "40": "no"}'),
        ('map.yaml', BENCHMARK),
    ],
)
def test_each_form_gives_the_same_map(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_label_map(tmp_path / name) == LabelMap(['car', 'no'], [[10, 252], [40]], [0])


@pytest.mark.parametrize(
    ('name', 'text', 'cause'),
    [
        ('map.csv', b'10,car\n40,road\n', '10,car'),
        ('map.csv', b'id,name\n10,car\n10,road\n', "10 .*'car'.*'road'"),
        ('map.csv', b'id,name\n10,car\n11,Car\n', "'car'.*'Car'"),
        ('map.csv', b'id,name\n10,car\n11,car.\n', r"'car'.*'car\.'"),
        ('map.csv', b'id,name\n10,\n', 'class name'),
        ('map.csv', b'id,name\n10,car, parked\n', 'line 2'),
        ('map.csv', b'id,name\n1.5,car\n', r'1\.5'),
        ('map.csv', b'id,name\n10,Stra\xdfe\n', 'UTF-8'),
        ('map.yaml', b'10: car\n10: road\n', "'10'"),
        ('map.yaml', b'car: [10, 252]\n', '10: car'),
        ('map.yaml', b'10: [car\n', 'YAML'),
        ('map.yaml', b'learning_map: {}\n', 'learning_map_inv'),
        ('map.json', b'{"10": "car",}', 'line 1'),
    ],
)
def test_a_bad_map_is_named_with_its_fault(tmp_path, name, text, cause):
    (tmp_path / name).write_bytes(text)
    with pytest.raises(FourdetError, match=f'{name}: .*{cause}'):
        read_label_map(tmp_path / name)
