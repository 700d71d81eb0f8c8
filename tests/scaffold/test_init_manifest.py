import unicodedata
from pathlib import Path

import pytest

from fourdet.cli import main
from fourdet.registry import DATASETS
from tests.scaffold.folders import PEOPLE, init, listing, splits, write_tables


def manifest_text(rows):
    return '\n'.join(map(','.join, [('path', 'label', 'group'), *rows])) + '\n'


@pytest.mark.parametrize(
    'saved',
    [
        lambda text: '\ufeff' + text.replace(',', ';').replace('\n', '\r\n'),
        lambda text: text.replace('path,label,group', 'File Name, CLASS, Subject ID'),
        lambda text: 'Gesten, März\n\n' + text.replace('\n', '\n,,\n'),
        lambda text: text.replace('/', '\\').replace('takes', '.\\TAKES'),
        lambda text: unicodedata.normalize('NFD', text),
        lambda text: text.replace('takes/', f'{Path.cwd()}/my data/takes/'),
        lambda text: text.replace('.csv', '').replace(',', ' , '),
        lambda text: text.replace('takes/', ''),
    ],
)
def test_manifests_as_people_save_them(saved):
    rows = write_tables('takes/{label} {person}.csv')
    Path('my data/list.csv').write_bytes(saved(manifest_text(rows)).encode())
    people = {'train': PEOPLE[:3], 'val': PEOPLE[3:4], 'test': PEOPLE[4:]}
    assert listing(init()) == {
        side: [row for row in rows if row[2] in own] for side, own in people.items()
    }


@pytest.mark.parametrize(
    ('rows', 'message'),
    [
        ('path,label\nnowhere.csv,a', "line 2 names 'nowhere.csv', which is no recording"),
        ('path,label\n01.csv,a\n01.csv,b', 'lines 2 and 3 disagree'),
        ('path,label\n01.csv,a\n02.csv,', 'line 3 has no label'),
        ('path,label\n01.csv,Wave\n02.csv,wave', "'Wave' and line 3 has 'wave'"),
        ('path,label,group\n01.csv,a,07\n02.csv,b,7', "'07' and line 3 has '7'"),
        ('path,label,group\n01.csv,a,3\n02.csv,b,3.0', "'3' and line 3 has '3.0'"),
        ('path,label,split\n01.csv,a,tst', "line 2 has the split 'tst'"),
        ('path,label,group,split\n01.csv,a,x,train\n02.csv,b,x,test', "group 'x' is in the train"),
        ('name;class\n01.csv;a', 'name;class'),
        ('path,label,start\n01.csv,a,0', 'start_frame'),
        ('path,label,start,end\n01.csv,a,0.3,0.1', 'line 2 needs a start, and an end'),
        ('path,label,start,end\n01.csv,a,0,5\n02.csv,a,0,5', 'start_frame and end_frame are frame'),
        ('path,label,start,end\n01.csv,a,0,.3\n01.csv,b,.1,.4', 'overlap from 0.1 to 0.3 seconds'),
    ],
)
def test_manifests_that_cannot_be_used(rows, message, capsys):
    write_tables('{person}.csv')
    Path('my data/manifest.csv').write_text(rows)
    assert main(['init', 'my data', '--out', 'my.py']) == 1
    assert message in capsys.readouterr().err and not Path('my.py').exists()


@pytest.mark.parametrize(
    ('columns', 'first', 'second'),
    [
        ('Start (s);End (s)', '0,1;0,3', '0,4;0,6'),
        ('start_frame;end_frame', '6;7', '9;10'),
        ('start (frames);end (frames)', '6;7', '9;10'),
        ('t_start;t_end', '0:00.1;0:00.3', '0:00.4;0:00.6'),
        ('start;duration', '0:00.1;0.2', '0:00.4;0.2'),
        ('start_frame;num_frames', '6;2', '9;2'),
    ],
)
def test_intervals(columns, first, second):
    write_tables('{person}.csv', numbers=[5, 6, 7, 8, 9, 10])
    rows = [f'{p}.csv;{p};{row}' for p in PEOPLE for row in (f'b;{second}', f'a;{first}')]
    Path('my data/labels.csv').write_text('\n'.join([f'path;group;label;{columns}', *rows]))
    dataset = splits(cfg := init())['test']
    expected = [('11.csv[1:3]', 'a', '11'), ('11.csv[4:6]', 'b', '11')]
    assert dataset.classes == ['no action', 'a', 'b']
    assert dataset.load_video(0).frame_labels.tolist() == [0, 1, 1, 0, 2, 2]
    clips = DATASETS.build({**cfg.test_dataloader.dataset, 'task': 'classification'})
    assert [(x.name, clips.classes[x.label], x.group) for x in clips.videos] == expected
    if columns == 'start_frame;end_frame':  # The spelling of the columns does not affect this.
        assert listing(init('--task', 'classification'))['test'] == expected


def test_unused_columns_are_named(capsys):
    rows = [f'{path},{label},1,3,' for path, label, _ in write_tables()]
    Path('my data/list.csv').write_text('\n'.join(['file,label,start_idx,end_idx,notes', *rows]))
    assert init().recordings.task == 'classification'
    printed = capsys.readouterr().out
    assert "['start_idx', 'end_idx', 'notes'] are not used" in printed and 'start_frame' in printed


def test_a_manifest_in_another_encoding_is_not_passed_over(capsys):
    text = manifest_text(write_tables())
    Path('my data/list.csv').write_text(text, 'cp1252')
    assert main(['init', 'my data', '--out', 'my.py']) == 1
    assert 'list.csv: it is not UTF-8' in capsys.readouterr().err
