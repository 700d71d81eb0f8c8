"""Labels from a column of the recordings' own tables."""

from pathlib import Path

import pandas as pd
import pytest

from fourdet.datasets.catalog import list_recordings
from fourdet.datasets.intervals import column_labels
from fourdet.datasets.selection import Selection
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.scaffold.survey import survey
from tests.logs import reaches, save, true_events
from tests.scaffold.folders import init, listing


def write_logs(change=lambda table, seed: table, name='log{seed}.csv'):
    for seed in range(3):
        save(change(reaches(8, seed=seed), seed), Path('my data', name.format(seed=seed)))


def surveyed(**reading):
    options = {'selection': Selection(), 'find_groups': False}
    return survey(Path('my data').resolve(), reading, None, None, None, (), (), **options)[0]


def intervals(table, **settings):
    reader = RecordingReader(label_column='label', **settings)
    segments = column_labels(Path(save(table, 'log.csv')), reader).segments
    return [(round(x.start, 3), round(x.end, 3), x.label) for x in segments]


def test_each_run_of_a_label_is_an_example():
    write_logs()
    cfg = init('--task', 'classification', '--no-groups')
    found = {(name, label) for own in listing(cfg).values() for name, label, _ in own}
    assert found >= {
        (f'log{seed}.csv[{round(10 * start)}:{round(10 * end)}]', label)
        for seed in range(3)
        for start, end, label in true_events(reaches(8, seed=seed))
    }
    without_column = save(reaches(2).drop(columns='label'), 'new.csv')
    assert len(RecordingReader(**cfg.recordings.reader).read(without_column).video) > 10


def test_numbered_activities_beat_the_folders_of_people():
    def numbered(table, seed):
        codes = table.label.map({'left': 0, 'middle': 1, 'right': 2})
        return table.drop(columns='label').assign(Activity=codes)

    write_logs(numbered, name='day{seed}/log.csv')
    dataset = surveyed(idle_labels=['0'])
    assert dataset['task'] == 'action-segmentation'
    assert dataset['classes'] == ['no action', '1', '2'] and dataset['reader']['channels'] == []


def test_one_label_in_each_file_labels_whole_recordings():
    write_logs(lambda table, seed: table.assign(label=['push', 'wave'][seed % 2]))
    entries = list_recordings(Path('my data'), RecordingReader(label_column='label').source).entries
    assert [(x.label, x.segments) for x in entries] == [('push', []), ('wave', []), ('push', [])]
    assert surveyed()['task'] == 'classification'


def test_labels_of_single_points_stay_point_labels():
    write_logs(lambda table, seed: table.assign(label=(table.index > 300) * (table.index % 2)))
    assert surveyed()['task'] == 'semantic-segmentation'
    for column in 'label', 'missing':
        with pytest.raises(FourdetError, match=f'column {column}'):
            surveyed(label_column=column)


def test_blanks_and_pauses_end_an_interval():
    frames, labels = [0, 1, 2, 3, 4, 5, 30, 31], ['a', '', 'No action', 'b', 'b', 'b', 'b', 'b']
    table = pd.DataFrame({'frame': frames, 'label': labels, 'x': 1, 'y': 2, 'z': 3})
    expected = [(0, 0.1, 'a'), (0.3, 0.6, 'b'), (3, 3.2, 'b')]
    assert intervals(table) == expected
    only_in_first_rows = pd.concat([table, table.assign(label='')]).sort_index(kind='stable')
    assert intervals(only_in_first_rows) == expected
    joints = table.rename(columns={a: f'head_{a}' for a in 'xyz'})
    assert intervals(joints.assign(hand_x=2, hand_y=1, hand_z=1)) == expected
    assert intervals(table, split_gap=40)[1:] == [(0.3, 3.2, 'b')]
