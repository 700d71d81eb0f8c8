from pathlib import Path

import pytest

from fourdet.datasets import Recordings
from fourdet.errors import FourdetError
from fourdet.registry import DATASETS
from tests.recordings import table_text
from tests.scaffold.folders import frames, init, names, write_arrays, write_tables

PAUSED = [20 * piece + frame for piece in range(10) for frame in range(3)]


def with_shares(cfg):
    for side in ('train', 'val', 'test'):
        cfg[f'{side}_dataloader'].dataset.held_out = {'test': 0.2, 'val': 0.15}
    return cfg


def test_new_files_only_add_to_training():
    write_arrays()
    cfg = init()
    before = names(cfg)
    write_arrays('{label}/new{take}.npy', range(20))
    after = names(cfg)
    assert after['test'] == before['test'] and after['val'] == before['val']
    assert len(after['train'] - before['train']) == 40


def test_a_share_draws_what_it_always_has():
    write_arrays()
    cfg = init()
    frozen = names(cfg)
    assert names(with_shares(cfg)) == frozen
    assert frozen['test'] == {'push/take2.npy', 'wave/take0.npy'}
    assert frozen['val'] == {'push/take4.npy', 'wave/take3.npy'}


def test_pieces_of_one_file_stay_on_their_sides():
    Path('my data').mkdir()
    for label in 'ab':
        Path(f'my data/{label}.csv').write_text(table_text(frames(30), PAUSED))
    cfg = init('--pattern', '{label}.csv', '--split-gap', '5')
    before = names(cfg)
    Path('my data/a.csv').write_text(table_text(frames(33), [*PAUSED, 500, 501, 502]))
    assert names(cfg) == {**before, 'train': before['train'] | {'a.csv[30:33]'}}


def test_a_whole_recording_is_listed_once_and_other_splits_are_not_read(monkeypatch):
    write_tables(numbers=PAUSED[:6])
    cfg = init('--split-gap', '5')
    listed = cfg.recordings.held_out['test']
    assert len(listed) == 2 and all(name.endswith('.csv') for name in listed)
    read, read_video = [], Recordings.read_video
    monkeypatch.setattr(
        Recordings, 'read_video', lambda self, x: read.append(x.name) or read_video(self, x)
    )
    dataset = DATASETS.build(
        {**cfg.test_dataloader.dataset, 'cache_root': 'new', 'lazy_init': True}
    )
    assert read == listed and len(dataset.videos) == 4
    assert '.csv' not in str(dataset.metainfo)


def test_renamed_recordings_are_reported(monkeypatch):
    said = []
    monkeypatch.setattr('fourdet.datasets.splits.print_log', lambda text, *_: said.append(text))
    write_arrays()
    cfg = init()
    gone = cfg.recordings.held_out['test'][0]
    Path('my data', gone).rename('my data/push/renamed.npy')
    names(cfg)
    assert gone in said[0]
    cfg.train_dataloader.dataset.held_out = {'test': ['anna']}
    with pytest.raises(FourdetError, match="'anna'"):
        names(cfg)
