"""The scene stage in front of a model, on synthetic rooms in MSR-Action3D's unit."""

import csv
import dataclasses
import json
from functools import cache

import numpy as np
import pytest
import torch

from fourdet.cli import main
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.runtime import Inferencer, ModelSpec, StreamingRecognizer
from fourdet.scene import SceneSettings, find_subjects
from tests.runtime.models import make_model
from tests.scene import figures
from tests.scene.figures import FPS, clouds, film, waving

pytestmark = pytest.mark.filterwarnings('ignore:In (track|the stream)')
NOTHING, UNIT, READER = np.full(len(figures.RAYS), np.inf), 200, {'fps': FPS}


def in_unit(filmed):
    return UNIT * np.stack(clouds(filmed[0]))


@cache
def two_people():
    return UNIT * figures.two_people()


@cache
def empty_room():
    return in_unit(film(count=4, seed=1))


def test_each_subject_gets_the_answer_for_its_own_points_thinned_afterwards():
    reader = READER | {'max_points': 500, 'split_gap': 3}
    inferencer = Inferencer('msr', reader=reader, scene=True)
    (result,), rows = inferencer(two_people()), inferencer.embed(two_people())
    video, plain = Video.from_frames(two_people(), fps=FPS), Inferencer('msr', reader=reader)
    found = find_subjects(video).subjects
    spans = [(x['track'], x['start_frame'], x['start'], x['end']) for x in result['subjects']]
    assert spans == [(0, 0, 0, 1.4), (1, 4, 0.4, 1.4)]
    assert [(x['track'], x['start_frame'], x['start'], x['end']) for x in rows] == spans
    for answer, row, subject in zip(result['subjects'], rows, found, strict=True):
        frames = list(subject.cut(video))
        assert np.allclose(answer['pred_scores'], plain(frames)[0]['pred_scores'], atol=1e-5)
        assert np.allclose(row['feature'], plain.embed(frames)[0]['feature'], atol=1e-5)
        assert answer['box'] == row['box'] == subject.box.tolist()
        assert answer['segments'][0]['start'] == answer['start']


def test_an_empty_scene_in_map_coordinates_finds_a_still_figure():
    place = np.array([4e5, 6e6, 0])
    frames = in_unit(film([figures.figure()] * 4)) + place
    options = {'scene': {'sensor': place}, 'empty_scene': empty_room() + place}
    ((subject,),) = (x['subjects'] for x in Inferencer('msr', reader=READER, **options)(frames))
    assert np.mean(subject['box'], axis=0) == pytest.approx(place + (0, 30, 520), abs=20, rel=0)


def test_a_subject_may_be_hidden_for_some_frames():
    frames = in_unit(film(waving(5) + [NOTHING] * 2 + waving(5)))
    (subject,) = Inferencer('msr', reader=READER, scene=True)(frames)[0]['subjects']
    assert subject['end_frame'] == 11
    assert subject['pred_scores'].sum() == pytest.approx(1)


def test_the_model_may_store_its_settings(tmp_path):
    path = make_model('classification', tmp_path)
    checkpoint = torch.load(path)
    checkpoint['meta']['dataset_meta']['scene'] = {'max_gap': 3}
    torch.save(checkpoint, path)
    spec = Inferencer(path).spec
    assert ModelSpec.from_json(spec.to_json()).scene == SceneSettings(max_gap=3)
    assert Inferencer(path).scene.settings == spec.scene
    changed = Inferencer(path, scene={'min_cells': 5}).scene.settings
    assert changed == dataclasses.replace(spec.scene, min_cells=5)
    assert Inferencer(path, scene=False).scene is None


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        ({'scene': {'cell': 1}}, "'cell'"),
        ({'scene': 'room.pcd'}, 'scene.*dict'),
        ({'scene': False, 'empty_scene': 'room.pcd'}, '--no-scene'),
        ({'empty_scene': 'room.pcd'}, 'room.pcd'),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(FourdetError, match=message):
        Inferencer('msr', **options)


def test_a_stream_answers_for_each_subject_from_the_start_of_its_motion():
    left = [figures.figure(-1.0)] * 6 + waving(12, x=-1.0) + [figures.figure(-1.0)] * 18
    right = [figures.figure(0.3)] * 24 + waving(12, x=0.3)
    recognizer = StreamingRecognizer('msr', reader=READER, min_score=0, scene=True)
    assert recognizer.push(np.empty((0, 3)), 0)['subjects'] == []
    recognizer.reset()
    answers = [*map(recognizer.push, in_unit(film(left, right))), *recognizer.finish()]
    finals = [answer for answer in answers if answer['final']]
    assert [x['track'] for x in answers[35]['subjects']] == [0, 1]
    assert [(x['track'], x['start']) for x in finals] == [
        (0, pytest.approx(0.6, abs=0.11)),
        (1, pytest.approx(2.4, abs=0.11)),
    ]
    assert finals[0]['start_frame'] < 6 and finals[0]['box'][1][0] < finals[1]['box'][0][0]


def test_subjects_that_end_together_are_each_answered_once():
    recognizer = StreamingRecognizer('msr', reader=READER, min_score=0, scene=True)
    finals = recognizer.replay(recognizer.inferencer.reader.read(two_people()))
    assert [answer['track'] for answer in finals] == [0, 1]
    with pytest.raises(FourdetError, match='poses'):
        recognizer.push(two_people()[0], pose=np.eye(4))


def test_a_stream_forgets_a_subject_that_has_left():
    recognizer = StreamingRecognizer(
        'msr', reader=READER, min_score=0, scene={'max_gap': 0.2}, empty_scene=empty_room()
    )
    answers = list(map(recognizer.push, in_unit(film(waving(10) + [NOTHING] * 14))))
    assert sum(answer['final'] for answer in answers) == 1
    assert len(answers[0]['subjects']) == 1 and answers[-1]['subjects'] == []


@pytest.mark.filterwarnings('ignore::fourdet.runtime.screening.InputWarning')
def test_a_whole_room_without_the_option_suggests_it():
    with pytest.warns(UserWarning, match='--scene'):
        (result,) = Inferencer('msr', reader=READER)(two_people())
    assert 'subjects' not in result


def test_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save('people.npy', two_people())
    np.save('empty.npy', empty_room())
    both = ['msr', 'empty.npy', 'people.npy', '--fps', '10']
    assert main(['infer', *both, '--scene', '--out', 'labels.csv']) == 0
    text = capsys.readouterr().out
    assert 'empty.npy: no subject\npeople.npy: 2 subjects\n  track 0, 0.00 to 1.40 s: ' in text
    with open('labels.csv', encoding='utf-8-sig') as table:
        rows = [(x['track'], x['start'], bool(x['pred_class'])) for x in csv.DictReader(table)]
    assert rows == [('', '', False), ('0', '0.0', True), ('1', '0.4', True)]
    assert main(['infer', *both, '--empty-scene', 'empty.npy', '--json']) == 0
    assert [len(x['subjects']) for x in json.loads(capsys.readouterr().out)] == [0, 2]
    assert main(['embed', *both, '--scene']) == 0
    assert np.load('features.npz')['box'].shape == (2, 2, 3)
    assert main(['embed', 'msr', 'empty.npy', '--scene', '--out', 'none.npz']) == 0
    assert 'none.npz' in capsys.readouterr().out
