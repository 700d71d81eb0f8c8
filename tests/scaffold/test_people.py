"""Which paths `fourdet init` takes for people's, and which it asks about."""

import re
from pathlib import Path

import pytest

from fourdet.checks.people import possible_groups
from fourdet.datasets.catalog import list_recordings
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.runtime.tasks import find_task
from fourdet.scaffold.people import find_group_prefix
from tests.scaffold.folders import write_arrays

NAMES, LABELS = ['anna', 'ben', 'cleo'], ['push', 'wave']


def entries(pattern=None):
    return list_recordings(Path('my data'), RecordingReader().source, pattern).entries


def prefix_of(name, values):
    for value in values:
        for label in LABELS:
            spelled = name.replace('{x}', value).replace('{Label}', label.title())
            write_arrays(f'{spelled}.npy', [1, 2], [label])
    return find_group_prefix(entries(), find_task('classification'), has_pattern=False)


@pytest.mark.parametrize(
    ('name', 'people'),
    [
        ('{label}/{x}_20240501_{take}', NAMES),
        ('{label}/2024-05-0{take}_{x}', NAMES),
        ('{label}/2024_05_01-12_30_0{take}_{x}_1', NAMES),
        ('{x}_2024-05-01/{label}/{take}', NAMES),
        ('{label}/user_2024050{take}_{x}', NAMES),
        ('{label}/{x}_{take}', ['ID1', 'ID2', 'ID3']),
        ('{label}/{label}_{x}_{take}', ['id1', 'id2', 'id3']),
        ('{label}/take{take}_{x}', ['k1', 'k2', 'k3']),
        ('{label}/{x}_{take}', 'ABC'),
        ('{label}/{x}.{take}', NAMES),
        ('{label}/{x}{Label}{take}', NAMES),
        ('{label}/{x}{label}{take}', NAMES),
        ('{label}/{label}_{take}_{x}', NAMES),
        ('{label}/{take}_{x}', ['804', '805', '806']),
        ('{label}/20240501_{x}_{take}', ['1', '2', '3']),
    ],
)
def test_the_suggested_pattern_finds_the_people(name, people):
    with pytest.raises(FourdetError, match='--no-groups') as error:
        prefix_of(name, people)
    found = entries(re.search(r"--pattern '(.*?)'", str(error.value))[1])
    assert sorted((x.group, x.label) for x in found) == sorted(
        2 * [(person, label) for person in people for label in LABELS]
    )


@pytest.mark.parametrize('name', ['{label}/{x}{take}', '{label}/{x}Take{take}'])
def test_no_pattern_is_suggested_that_cannot_find_them(name):
    with pytest.raises(FourdetError, match='manifest') as error:
        prefix_of(name, NAMES)
    assert '--pattern' not in str(error.value)


@pytest.mark.parametrize(
    'name', ['{label}/{label}Subject{x}_{take}', '{label}/20240501.subject.{x}.{take}']
)
def test_numbered_subjects_need_no_question(name):
    assert prefix_of(name, '123') == 'subject'


@pytest.mark.parametrize(
    ('name', 'values'),
    [
        ('{label}/{x}{take}', ['', '1', '2']),
        ('{label}/{x}{take}', ['take', 'new', 'again', 'newTake']),
        ('{label}/{Label}{x}{take}', ['', '_1']),
        ('{label}/gesture{x}{take}', '12'),
        ('{label}/{x}_{take}', ['20240501', '20240502', '01.05.2024', '3May2024']),
        ('{label}/2024-05-01T{x}_{take}', ['10-30-00', '11-45-10']),
        ('2024/05/{x}/{label}/{take}', ['01', '02']),
        ('session{x}/{label}/take_{take}', '12'),
        ('{label}/{x}_{take}', ['1.2m', '2.55m']),
    ],
)
def test_takes_dates_and_distances_need_no_question(name, values):
    assert prefix_of(name, values) is None


def test_a_known_person_is_found_between_changes_of_case():
    assert 'anna' in possible_groups('wave/annaWave1.npy', None, 'wave')
    assert 'mcdonald' in possible_groups('wave/McDonald_1.npy', None, 'wave')


@pytest.mark.parametrize(
    ('task', 'wildcard'), [('classification', '{label}'), ('semantic-segmentation', "'{group}_")]
)
def test_a_persons_dated_folder_is_no_class(task, wildcard):
    write_arrays('{label}_2024-05-01/{take}.npy', [1, 2], NAMES)
    with pytest.raises(FourdetError, match='anna') as error:
        find_group_prefix(entries(), find_task(task), has_pattern=False)
    assert wildcard in str(error.value)
