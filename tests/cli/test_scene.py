"""The commands on a dataset of whole views, with a synthetic room and an untrained model."""

import numpy as np
import pytest
import torch
from mmengine.config import Config
from PIL import Image

from fourdet.analysis.pictures.scene import predicted_labels, scene_panels
from fourdet.cli import main
from fourdet.io import Video
from fourdet.registry import DATASETS
from fourdet.runtime import Inferencer
from fourdet.scene import Dropped, find_subjects
from tests.runtime.models import make_model
from tests.runtime.test_one_route import dumped_by_test
from tests.scene.figures import FPS, side_by_side

pytestmark = pytest.mark.filterwarnings('ignore:In (track|the stream)')


@pytest.fixture(scope='module')
def room():
    return side_by_side()


@pytest.fixture(scope='module')
def made(room, tmp_path_factory):
    folder = tmp_path_factory.mktemp('scene')
    checkpoint = torch.load(make_model('classification', folder))
    np.save(folder / 'data/room.npy', room)
    (folder / 'data/labels.csv').write_text('path,track,label\nroom.npy,0,b\nroom.npy,1,a')
    cfg = Config.fromfile(folder / 'config.py')
    cfg.test_dataloader.dataset.scene = {'max_gap': 2}
    cfg.dump(folder / 'scene.py')
    checkpoint['meta']['dataset_meta'] = DATASETS.build(cfg.test_dataloader.dataset).metainfo
    torch.save(checkpoint, folder / 'scene.pth')
    return folder


@pytest.fixture(autouse=True)
def in_folder(made, monkeypatch):
    monkeypatch.chdir(made)


def scores_of(model):
    (result,) = Inferencer(model)('data/room.npy')
    return np.array([subject['pred_scores'] for subject in result['subjects']])


def test_testing_and_inference_agree(tmp_path):
    clips = dumped_by_test('scene.py', 'scene.pth', tmp_path)
    tested = [
        np.mean([x['pred_score'] for x in clips if x['video'] == name], axis=0)
        for name in ('room.npy#0', 'room.npy#1')
    ]
    assert np.allclose(scores_of('scene.pth'), tested, atol=1e-5)
    assert not np.allclose(*tested, atol=1e-3)


def test_the_panels_hold_each_track_and_each_reason(room):
    video = Video.from_frames(room, fps=FPS)
    scene = find_subjects(video, keep_labels=True)
    kept, dropped = scene_panels(video, scene, {1: 'walk'})
    assert [style.name for style in kept.styles] == ['track 0', 'track 1: walk']
    left, right = (kept.frames[0][kept.codes[0] == track] for track in (0, 1))
    assert left[:, 0].max() < right[:, 0].min()
    assert np.array_equal(left, scene.subjects[0].cut(video)[0][:, :3])
    assert dropped.styles[-1].name == 'dropped: flying'
    assert (dropped.codes[3] == 2).sum() == scene.dropped[Dropped.FLYING][3] > 0
    segments = [{'pred_class': name} for name in 'aba']
    assert predicted_labels({'subjects': [{'track': 0, 'segments': segments}]}) == {0: 'a, b'}


def test_pictures_name_the_tracks(made, room, capsys):
    assert main(['infer', 'scene.pth', 'data/room.npy', '--show-dir', 'shown']) == 0
    prediction = capsys.readouterr().out.split('track 1, ')[1].splitlines()[0].partition('s: ')[2]
    assert f'"track 1: {prediction}"' in (made / 'shown/1_room.npy.html').read_text('utf-8')
    with Image.open('shown/1_room.npy.gif') as gif:
        assert gif.n_frames == 6
    np.save('still.npy', room[[0, 0]])
    for arguments, text in [
        (['scene.py', '--split', 'test'], '"track 0: b"'),
        (['data/room.npy', '--fps', '10'], '"track 1"'),
        (['still.npy'], 'still.npy: no subject'),
    ]:
        assert main(['browse', *arguments, '--scene', '--out', 'scene.html']) == 0
        assert text in (made / 'scene.html').read_text('utf-8')
    assert main(['browse', 'scene.py', '--scene', '--fps', '10']) == 1
    assert '--cfg-options' in capsys.readouterr().err
