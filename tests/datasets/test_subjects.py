"""Datasets of whole views, on synthetic rooms."""

import shutil

import numpy as np
import pytest

from fourdet.cli import main
from fourdet.config.loading import load_config
from fourdet.datasets import Recordings
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.registry import DATASETS
from fourdet.runtime.subjects import SceneStage
from fourdet.scene import find_subjects
from fourdet.transforms import SpreadFrames
from tests.scene.figures import FPS, clouds, figure, film, two_people, waving


@pytest.fixture(scope='module')
def rooms(tmp_path_factory):
    folder = tmp_path_factory.mktemp('rooms')
    np.save(folder / 'two.npy', two_people())
    np.save(folder / 'one.npy', clouds(film(waving(6))[0]))
    np.save(folder / 'still.npy', clouds(film([figure()] * 3)[0]))
    np.save(folder / 'empty.npy', clouds(film(count=3, seed=1)[0]))
    return folder


def dataset(folder, manifest, **settings):
    (folder / 'labels.csv').write_text(manifest)
    settings = {'scene': True, 'reader': {'fps': FPS, 'max_points': 200}, **settings}
    return Recordings(
        [SpreadFrames(2)], 'all', folder, classes=['a', 'b'], manifest='labels.csv', **settings
    )


def test_each_track_is_cut_out_before_thinning_and_cached(rooms, monkeypatch):
    manifest = 'path,label,Track ID\ntwo.npy,b,1.0\none.npy,a,\ntwo.npy,a,0'
    found = dataset(rooms, manifest)
    videos = [(info.name, info.label) for info in found.videos]
    assert videos == [('one.npy', 0), ('two.npy#0', 0), ('two.npy#1', 1)]
    whole = Video.from_frames(two_people(), fps=FPS)
    for position, subject in enumerate(find_subjects(whole).subjects, 1):
        video = found.load_video(position)
        assert np.array_equal(video.points, subject.cut(whole).thin(200).points)
        assert np.diff(video.ends).min() == 200
    monkeypatch.setattr(SceneStage, 'find', None)
    assert len(dataset(rooms, manifest)) == 3
    with pytest.raises(FourdetError, match='not callable'):
        dataset(rooms, manifest, scene={'max_gap': 2})


def test_intervals_count_from_the_recordings_first_frame(rooms):
    manifest = 'path,track,label,start,end\ntwo.npy,1,a,0.2,0.8\ntwo.npy,1,b,0.8,1.4'
    pieces = dataset(rooms, manifest)
    assert [x.name for x in pieces.videos] == ['two.npy#1[0:4]', 'two.npy#1[4:10]']
    assert pieces.load_video(1).timestamps[0] == 0.8
    windows = dataset(rooms, 'path,track,label\ntwo.npy,1,a', window=0.5)
    assert [x.name for x in windows.videos] == ['two.npy#1[0:5]', 'two.npy#1[5:10]']
    frames = dataset(rooms, manifest, task='action-segmentation').load_video(0).frame_labels
    assert frames.tolist() == [0] * 4 + [1] * 6


@pytest.mark.parametrize(
    ('rows', 'message'),
    [
        ('two.npy,a,', r'two.npy.*0\.00.*1\.40.*0\.40.*`track`'),
        ('one.npy,a,1', 'one.npy.*track 1.*track 0'),
        ('still.npy,a,', 'still.npy.*--empty-scene'),
        ('two.npy,a,left', "line 2.*'left'"),
        ('two.npy,a,-1', "line 2.*'-1'"),
        ('two.npy,a,0\ntwo.npy,b,', 'line 3.*track'),
        ('two.npy,a,0\ntwo.npy,b,0', 'lines 2 and 3'),
    ],
)
def test_an_unclear_subject_is_explained(rooms, rows, message):
    with pytest.raises(FourdetError, match=message):
        dataset(rooms, f'path,label,track\n{rows}')


def test_an_interval_must_show_its_subject(rooms):
    with pytest.raises(FourdetError, match=r'0\.3 .*two\.npy#1'):
        dataset(rooms, 'path,track,label,start,end\ntwo.npy,1,a,0,0.3')


def test_without_scene_a_track_column_is_not_read(rooms):
    plain = dataset(rooms, 'path,label,track\none.npy,a,north', scene=None)
    assert [x.name for x in plain.videos] == ['one.npy'] and 'scene' not in plain.metainfo
    assert plain.reader_settings() == [plain.reader.to_settings(), 'classification']


def test_init_writes_a_config_with_the_empty_scene(rooms, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(['a/1', 'a/2', 'b/1', 'b/2', 'room/empty'], 2):
        path = tmp_path / f'data/{name}.npy'
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, clouds(film([figure()] * 3, seed=seed)[0]))
    shutil.copy(rooms / 'empty.npy', 'data/room/empty.npy')
    init = ['init', 'data', '--out', 'my.py', '--fps', '10', '--empty-scene']
    assert main([*init, 'typo.npy']) == 1
    assert 'typo.npy' in capsys.readouterr().err
    assert main([*init, 'data/room/empty.npy']) == 0
    config = load_config('my.py').test_dataloader.dataset
    assert (config.classes, config.empty_scene) == (['a', 'b'], 'room/empty.npy')
    tested = DATASETS.build(config)
    assert tested.metainfo['scene']['max_gap'] == 1.5
    assert np.ptp(tested.load_video(0).points[:, 0]) < 0.8  # The room is over 4 wide.
    shutil.copy(rooms / 'still.npy', 'data/room/empty.npy')
    with pytest.raises(FourdetError, match='--empty-scene'):
        DATASETS.build(config)
