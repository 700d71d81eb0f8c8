"""`fourdet init` keeps people and copies on one side, and every class in training."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from fourdet.cli import main
from tests.recordings import table_text
from tests.scaffold.folders import frames, init, listing, names, splits, write_arrays


def write_people(name, people):
    for person in people:
        write_arrays(name.replace('{person}', person), range(2))


def refusal(capsys, *flags):
    assert main(['init', 'my data', '--out', 'my.py', *flags]) == 1 and not Path('my.py').exists()
    return capsys.readouterr().err


@pytest.mark.parametrize(
    'name',
    [
        '{label}/subject0{person}_take{take}.npy',
        'Participant {person}/{label}/{take}.npy',
        '{label}/S00{take}C001P00{person}.npy',
        '{label}/a01_s0{person}_e0{take}.npy',
    ],
)
def test_numbered_people_are_found(name):
    write_people(name, '1234')
    sides = listing(init())
    assert [{group[-1] for *_, group in rows} for rows in sides.values()] == [{*'12'}, {'3'}, {'4'}]


@pytest.mark.parametrize(
    ('name', 'people'),
    [
        ('{label}/{person}_take{take}.npy', ['anna', 'ben', 'cleo']),
        ('{person}/{label}/take{take}.npy', ['anna', 'ben']),
        ('{label}/point_{person}_{take}.npy', ['804', '805', '806']),
    ],
)
def test_other_names_are_asked_about_with_a_pattern_that_works(name, people, capsys):
    write_people(name, people)
    pattern = re.search(r"--pattern '(.*?)'", refusal(capsys))[1]
    rows = sum(listing(init('--pattern', pattern)).values(), [])
    assert len(rows) == 4 * len(people) and {group for *_, group in rows} == set(people)
    assert {group for *_, group in listing(init('--no-groups'))['train']} == {None}


@pytest.mark.parametrize(
    ('name', 'people'),
    [
        ('{label}/{person}/take{take}.npy', ['subject1', 'subject2']),
        ('{label}/{person}_{take}.npy', ['subject1', 'subject2', 'unknown']),
    ],
)
def test_people_as_classes_or_in_only_some_paths_are_asked_about(name, people, capsys):
    write_people(name, people)
    assert '--no-groups' in refusal(capsys)


@pytest.mark.parametrize('kinds', [['take', 'new'], ['2024-05-01_', '2024-05-02_'], ['1_x', '2_x']])
def test_takes_and_dates_are_no_people(kinds):
    for kind in kinds:
        write_arrays(
            f'{{label}}/{kind.replace("x", "")}{{take}}.npy', [7] if 'x' in kind else [1, 2]
        )
    assert 'group_prefix' not in init().recordings


def test_copies_go_to_one_side_together():
    write_arrays()
    for path in list(Path('my data').glob('*/*.npy')):
        path.with_name(f'copy_{path.stem}.csv').write_text(
            table_text(np.dstack([video := np.load(path)[1:].round(3), video[..., :1]]))
        )
    sides = names(init('--channels', ''))
    takes = [{re.sub(r'copy_|\..*', '', name) for name in side} for side in sides.values()]
    assert [len(side) for side in sides.values()] == [2 * len(some) for some in takes]
    assert sum(map(len, takes)) == 12 and len(sides['test']) >= 4


def test_a_copy_in_a_fixed_test_split_is_left_out(capsys):
    write_arrays('train/{label}/take{take}.npy')
    write_arrays('val/{label}/take{take}.npy', [0])
    shutil.copytree('my data/train', 'my data/test')
    assert 'test/push/take0.npy' in refusal(capsys)
    write_arrays('test/{label}/new{take}.npy', [0])
    assert names(init())['test'] == {'test/push/new0.npy', 'test/wave/new0.npy'}


def write_sessions(labels, more=''):
    Path('my data').mkdir()
    rows = [f'path,label,start_frame,end_frame{more and ",split"}']
    for take, some in enumerate(labels):
        np.save(f'my data/take{take}.npy', frames(20, seed=take))
        split = more and f',{more.split()[take]}'
        rows += [f'take{take}.npy,{x},{5 * n},{5 * n + 3}{split}' for n, x in enumerate(some)]
    Path('my data/manifest.csv').write_text('\n'.join(rows))


@pytest.mark.parametrize('task', ['action-segmentation', 'classification'])
def test_only_what_training_can_spare_is_held_out(task):
    write_sessions(['abe', 'ace', 'ade', 'abe'])
    sides = splits(init('--task', task))
    assert {info.path.stem for info in sides['test'].videos} in ({'take0'}, {'take3'})
    assert 'val' not in sides


def test_no_split_leaves_training_without_a_class(capsys):
    write_sessions(['ab', 'ac'])
    assert 'my data' in refusal(capsys)
    shutil.rmtree('my data')
    write_sessions(['ab', 'ab', 'ac'], 'train train test')
    assert "'c'" in refusal(capsys)
