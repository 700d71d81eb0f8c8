from pathlib import Path

import numpy as np
import pytest

from fourdet.cli import main
from fourdet.engine import load_config
from fourdet.errors import FourdetError
from tests.recordings import table_text, write_folder
from tests.scaffold.folders import LABELS, frames, init, listing, splits, write_tables


def test_pattern_groups_and_pauses(capsys, monkeypatch):
    monkeypatch.setattr('fourdet.datasets.pieces.print_log', lambda text, *_: print(text))
    write_tables('{person}/point_1.2m_{label}.csv', numbers=[1, 2, 3, 20, 21, 22, 23, 40])
    Path('my data/01/calibration.csv').write_text('a,b\n')
    cfg = init(
        '--pattern', '{group}/point_*_{label}.csv', '--test-groups', '1,2', '--split-gap', '8'
    )
    sides = listing(cfg)
    groups = {side: {group for *_, group in videos} for side, videos in sides.items()}
    assert groups == {'train': {'03', '10'}, 'val': {'11'}, 'test': {'01', '02'}}
    assert sides['val'][:2] == [
        (f'11/point_1.2m_push.csv[{s}]', 'push', '11') for s in ('0:3', '3:7')
    ]
    clip = splits(cfg)['val'][5]
    assert clip['features'].shape == (8, 64, 1) and clip['timestamps'][-1] == pytest.approx(0.3)
    printed = capsys.readouterr().out
    assert '01/calibration.csv' in printed and '10 of 30' in printed


def test_folder_names_and_no_groups():
    write_tables()
    sides = listing(init())
    assert [len(videos) for videos in sides.values()] == [6, 2, 2]
    assert len({name for videos in sides.values() for name, *_ in videos}) == 10
    assert all({label for _, label, _ in videos} == set(LABELS) for videos in sides.values())


def test_one_long_file_a_class():
    Path('my data').mkdir()
    numbers = [20 * piece + frame for piece in range(10) for frame in range(3)]
    for label in LABELS:
        Path(f'my data/{label}.csv').write_text(table_text(frames(30), numbers))
    sides = listing(init('--pattern', '{label}.csv', '--split-gap', '5'))
    assert [len(videos) for videos in sides.values()] == [14, 2, 4]


def test_folders_that_name_the_split():
    write_tables('train/{label}/{person}.csv')
    write_tables('Test/{label}/{person}.csv')
    sides = listing(init())
    assert [name[:5] for name, *_ in sides['test']] == ['Test/'] * 10
    assert [name[:5] for name, *_ in sides['train'] + sides['val']] == ['train'] * 10


def test_units_do_not_matter():
    clips = []
    for scale, kind in ((1, 'binary.ply'), (1000, 'binary.pcd')):
        for name in ('a/1', 'a/2', 'a/3', 'b/1', 'b/2', 'b/3'):
            write_folder(
                Path(kind, name), np.float32(frames(scale=scale, seed=list(name.encode()))), kind
            )
        assert main(['init', kind, '--out', f'{scale}.py']) == 0
        cfg = load_config(f'{scale}.py')
        clips.append((cfg.model, splits(cfg)['test'][0]['points']))
    assert clips[0][0] == clips[1][0]
    np.testing.assert_allclose(clips[0][1], clips[1][1], atol=1e-5)


def test_no_labels_give_pretraining():
    write_tables('{person}.csv')
    assert init().model.type == 'MaskedPretrainer'


def test_names_stay_text_in_the_config():
    names = ['it\'s "x"', '007', 'a\nb', 'back\\slash', '{{ fileDirname }}', '{{{$HOME:x}}}', '1e3']
    write_tables(labels=names)
    assert sorted(init().train_dataloader.dataset.classes) == sorted(names)


def test_point_labels_and_poses():
    Path('my data').mkdir()
    for take in range(4):
        labels = np.tile([0, 40, 7, 255], (6, 10))
        np.savez(f'my data/{take}.npz', points=frames(seed=take), labels=labels)
        Path(f'my data/{take}.poses.txt').write_text('9 0 0 0 0 0 1\n' * 6)
    dataset = splits(init('--ignore-label', '0,255'))['train']
    video = dataset.load_video(0)
    assert dataset.classes == ['7', '40'] and video.point_labels[:4].tolist() == [-1, 1, 0, -1]
    first = frames(seed=int(dataset.videos[0].path.stem))[0]
    np.testing.assert_allclose(video[0], first + [9, 0, 0, 0], atol=1e-6)


def test_a_changed_frame_or_setting_is_read_again():
    for name in ('a/1', 'a/2', 'b/1', 'b/2'):
        write_folder(Path('my data', name), frames(seed=list(name.encode())), 'plain.npy')
    cfg = init()
    dataset = splits(cfg)['train']
    np.save(dataset.videos[0].path / 'scan_0.npy', np.ones((9, 4)))
    assert len(splits(cfg)['train'].load_video(0)[0]) == 9
    cfg.train_dataloader.dataset.reader.max_points = 4
    assert len(splits(cfg)['train'].load_video(0)[0]) == 4


def test_a_new_class_is_reported():
    write_tables()
    cfg = init()
    write_tables(labels=['new'])
    with pytest.raises(FourdetError, match="'new'.*fourdet init"):
        splits(cfg)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['nowhere'], 'nowhere'),
        (['empty'], 'empty'),
        (['my data', '--out', 'old.py'], 'old.py'),
        (['my data', '--out', 'my.yml'], 'my.yml'),
        (['my data', '--pattern', '{class}/*'], '{class}'),
        (['my data', '--pattern', '{label}.ply'], 'push/01 a.csv'),
        (['my data', '--test-groups', '1'], '--test-groups'),
        (['my data', '--pattern', '{label}/{group} *', '--test-groups', '9'], "'9'"),
        (['my data', '--pattern', '{label}/* {group}.csv'], "'a'"),
        (['my data', '--task', 'semantic-segmentation'], '--task semantic-segmentation'),
        (['my data', '--channels', 'doppler'], "'doppler'"),
        (['my data', '--intrinsics', '1,2'], 'intrinsics'),
        (['my data', '--fps', '0'], 'fps'),
        (['my data', '--bounds', '50,60,0,1,0,1'], 'bounds'),
        (['my data', '--manifest', 'none.csv'], 'none.csv'),
    ],
)
def test_errors(arguments, message, capsys):
    write_tables()
    Path('empty').mkdir()
    Path('old.py').write_text('mine')
    assert main(['init', '--out', 'my.py', *arguments]) == 1
    assert message in capsys.readouterr().err
    assert Path('old.py').read_text() == 'mine' and not Path('my.py').exists()


def test_train_and_val_folders_within_the_classes():
    write_tables('{label}/train/{person}.csv')
    write_tables('{label}/val/{person}.csv')
    sides = listing(init())
    assert [name.split('/')[1] for name, *_ in sides['val']] == ['val'] * 10
    assert {label for _, label, _ in sides['test']} == set(LABELS)


@pytest.mark.parametrize(
    ('name', 'pattern'),
    [
        ('{label}_{person}.csv', '{label}_{group}.csv'),
        ('{person}_{label}.csv', '{group}_{label}.csv'),
        ('{label}/{person}_a.csv', '{group}_*.csv'),
    ],
)
def test_labels_with_underscores(name, pattern):
    write_tables(name, ['sit_down', 'wave'])
    assert [row[1:] for row in listing(init('--pattern', pattern))['test']] == [
        ('sit_down', '11'),
        ('wave', '11'),
    ]


def test_annotations_are_no_channels():
    Path('my data').mkdir()
    extras = ('labels', 'instances', 'semantics', 'ObjTag', 'class_id', 'doppler')
    for take in range(4):
        columns = dict.fromkeys(extras, np.tile([1, 2], (6, 20)))
        np.savez(f'my data/{take}.npz', points=np.array(frames(seed=take))[..., :3], **columns)
    assert init().recordings.reader.channels == ['doppler']
