import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fourdet.cli import main
from fourdet.datasets.selection import Selection
from fourdet.engine import load_config
from fourdet.io.listing import unread_files
from fourdet.registry import DATASETS
from fourdet.scaffold.findings import likely_typos
from fourdet.scaffold.survey import survey
from tests.recordings import write_folder
from tests.scaffold.folders import frames, init, names, write_arrays


@pytest.fixture
def report(capsys):
    def run(*arguments):
        init(*arguments)
        return capsys.readouterr().out

    return run


def warnings_in(text):
    return [line for line in text.splitlines() if line.startswith('Warning')]


def test_a_sound_folder_gets_no_warning(report):
    write_arrays()
    write_arrays(takes=[6], scale=3)
    printed = report('--fps', '20')
    assert not warnings_in(printed) and 'a whole video, about 0.25 seconds' in printed


@pytest.mark.parametrize('scale', [1000, 10, 0.001])
def test_another_unit_of_length(report, scale):
    write_arrays()
    np.save('my data/wave/take3.npy', scale * np.load('my data/wave/take3.npy'))
    (warning,) = warnings_in(report())
    assert 'unit of length' in warning and warning.count('.npy') == 1
    stated = warning.split("'wave/take3.npy' (")[1].split()[0]
    assert float(stated.replace(',', '')) == pytest.approx(scale, rel=0.2)


def test_another_unit_of_time(report):
    Path('my data').mkdir()
    for take, step in enumerate([0.1, 0.1, 0.05, 100, 0.1]):
        np.savez(f'my data/{take}.npz', points=np.add(frames(), take), time_s=step * np.arange(6))
    assert "'3.npz' (1,000 times)" in warnings_in(report())[0]


def test_copies(report):
    write_arrays('train/{label}/take{take}.npy')
    write_arrays('test/{label}/take{take}.npy', range(2))
    shutil.copy('my data/train/push/take3.npy', 'my data/test/wave/again.npy')
    (relabelled,) = warnings_in(report())
    assert 'test/wave/again.npy' in relabelled and 'train/push/take3.npy' in relabelled
    assert not warnings_in(report('--exclude', 'again.npy'))


def test_a_test_folder_without_a_train_folder(report):
    write_arrays()
    write_arrays('test/{label}/take{take}.npy', range(2))
    assert "the folders ['test'] are trained on too" in report()


def test_a_misspelt_group(report):
    write_arrays('{label}/{take}.npy', ['p1', 'p_1', 'p2', 'p11', 'anna', 'hanna'])
    (warning,) = warnings_in(report('--pattern', '{group}.npy'))
    assert "['p1', 'p_1'] are taken for different groups" in warning


def test_a_misspelt_folder(report):
    write_arrays()
    write_arrays(takes=[0], labels=['wvae'])
    assert "'wvae' (1) and 'wave' (6) are taken for different classes" in report()


@pytest.mark.parametrize(
    'pair',
    [
        'circle circcle',
        'Wave wave',
        'sit_down sitdown',
        'swipe-left swipe_lfet',
        'clap claps',
        'up up.',
    ],
)
def test_typos(pair):
    assert likely_typos(dict.fromkeys(pair.split(), 10))


def test_names_that_are_no_typos():
    different = (
        'push pull walk talk class1 class2 class12 swipe_l swipe_r turn_cw turn_ccw a b 1_11 11_1 '
        'zoom+ zoom- left lift clockwise anticlockwise lock unlock'
    )
    assert not likely_typos(dict.fromkeys(different.split(), 10))
    assert likely_typos({'knock': 10, 'knoxk': 2}) == [('knoxk', 'knock')]


@pytest.mark.parametrize(
    'flags',
    [
        ['--exclude', 'old,*.ply'],
        ['--exclude', 'my data/old/', '--exclude', 'SCANS[1]'],
        ['--include', '*/take?.npy', '--exclude', 'old/push,.\\old\\wave'],
        ['--include', 'take*.npy', '--exclude', 'old/*'],
    ],
)
def test_include_and_exclude(flags):
    write_arrays()
    expected = names(init())
    write_arrays('old/{label}/take{take}.npy', [0])
    Path('my data/old/push/take0.npy').write_text('damaged')
    write_folder(Path('my data/wave/scans[1]'), frames())
    assert names(init(*flags)) == expected


def test_a_manifest_may_list_what_is_excluded(report):
    write_arrays()
    rows = [f'{label}/take{take},{label}' for label in ('push', 'wave') for take in range(6)]
    Path('my data/list.csv').write_text('\n'.join(['path,label', *rows, 'lost/a.npy,push']))
    printed = report('--exclude', 'take0.npy,lost')
    assert '10 recordings' in printed and "Warning: 'lost' matches no recording" in printed


def test_including_nothing(capsys):
    write_arrays()
    assert main(['init', 'my data', '--out', 'my.py', '--include', '*.bag']) == 1
    assert 'leave no recording' in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != 'linux', reason='Other systems refuse such names')
def test_names_that_are_no_utf8():
    write_arrays('{label}/\udce9{take}.npy', labels=['caf\udce9', 'wave'])
    cfg = init()
    assert cfg.recordings.classes == ['caf\\xe9', 'wave'] and len(names(cfg)['test']) == 2


def test_files_that_are_not_read_are_counted(report, capsys):
    write_arrays()
    for name in ('wave/take6.c3d', 'wave/take7.c3d', 'wave/photo.jpg', 'README.md', 'old/a.xyzi'):
        Path('my data', name).parent.mkdir(exist_ok=True)
        Path('my data', name).touch()
    shutil.copy('my data/wave/take0.npy', 'my data/unlabelled.npy')
    printed = report('--exclude', 'old')
    (warning,) = warnings_in(printed)
    assert '2 .c3d files' in warning and '1 .jpg file' in warning and 'unlabelled.npy' in printed
    assert '.md' not in warning and '.xyzi' not in warning
    dataset = DATASETS.build(load_config('my.py').train_dataloader.dataset)
    unread = unread_files(dataset.data_root, dataset.known_files(), dataset.why_unread)
    assert {kind.suffix: kind.files for kind in unread} == {'.c3d': 2, '.jpg': 1, '.npy': 1}
    assert main(['init', 'my data/old', '--out', 'other.py']) and '.xyzi' in capsys.readouterr().err


def test_counters_and_pixel_positions_are_no_channels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(12 * 20, 4)), columns=[*'xyz', 'doppler'])
    table = table.assign(frame=table.index // 20, snr=rng.integers(5, 30, len(table)))
    counters = {'DetObj#': table.index % 20, 'Nr': table.index % 20 + 1, 'line_number': table.index}
    table = table.assign(**counters, ROW=table.index % 4, tid=table.index % 3)
    # As if weak points had been dropped afterwards, and the others sorted.
    table = table[table.snr > 8].sort_values(['frame', 'x'])
    Path('my data').mkdir()
    table.to_csv('my data/a.csv', index=False)
    dataset, _ = survey(Path('my data'), {}, None, None, None, (), (), selection=Selection())
    assert dataset['reader']['channels'] == ['doppler', 'snr']
