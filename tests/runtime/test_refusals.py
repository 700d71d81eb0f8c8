"""Input in another unit or with other axes is converted or refused, on synthetic figures."""

import csv
import json

import numpy as np
import pytest
import torch

from fourdet.checkpoint import read_contents
from fourdet.checks.orientation import ROTATIONS
from fourdet.checks.profile import DataProfile, shapes_of
from fourdet.cli import main
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, Video
from fourdet.runtime import Inferencer, ModelSpec, StreamingRecognizer
from tests.runtime.models import FPS, make_model, write_recording
from tests.scene.figures import clouds, film, waving

pytestmark = pytest.mark.filterwarnings('ignore::fourdet.runtime.screening.InputWarning')
TASKS = ['classification', 'action-segmentation', 'semantic-segmentation']
UPSIDE_DOWN, ROS = np.diag([1, -1, 1]), np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
PREDICTIONS = {'pred_label', 'pred_frame_labels', 'pred_point_labels', 'feature'}


def figure(seed, matrix=None, frames=12):
    """A cone that points up and bends away from the camera, 6 in front of it, with a channel."""
    rng = np.random.default_rng(seed)
    height = rng.random((frames, 80)) ** 0.5
    x = rng.normal(size=height.shape) * height * 0.7
    z = 6 + x**2 * 0.3 + np.linspace(0, 0.5, frames)[:, None] + rng.normal(0, 0.05, height.shape)
    xyz = np.stack([x, 3 * height - 2, z], axis=2) * rng.uniform(0.9, 1.1)
    xyz = xyz if matrix is None else xyz @ np.transpose(matrix)
    return list(np.concatenate([xyz, rng.normal(size=(frames, 80, 1))], axis=2, dtype='f4'))


def profile_of(count):
    return DataProfile.of_videos(Video.from_frames(figure(100 + n), fps=FPS) for n in range(count))


def saved(checkpoint, name, profile, **reader):
    stored = read_contents(checkpoint)
    stored['meta']['profile'] = profile
    stored['meta']['dataset_meta']['reader'] |= reader
    torch.save(stored, path := checkpoint.with_name(name))
    return path


@pytest.fixture(scope='module')
def ranges():
    return profile_of(30).ranges


@pytest.fixture(scope='module')
def models(tmp_path_factory, ranges):
    made = {task: make_model(task, tmp_path_factory.mktemp('model')) for task in TASKS}
    return {task: saved(path, 'profiled.pth', ranges) for task, path in made.items()}


@pytest.fixture(scope='module')
def classifier(models):
    return models['classification']


def prediction(result):
    (key,) = result.keys() & PREDICTIONS
    return np.hstack([result['pred_scores']] if key == 'pred_label' else result[key])


@pytest.mark.parametrize('task', TASKS)
def test_a_batch_converts_a_unit_refuses_the_wrong_and_answers_the_sound(models, task):
    inferencer = Inferencer(models[task])
    matrices = [None, 1000 * np.eye(3), 30 * np.eye(3), ROS, 1000 * ROS]
    for call in inferencer, inferencer.embed:
        sound, converted, *refused = call([figure(0, matrix) for matrix in matrices])
        assert not sound.keys() & {'warnings', 'refused', 'scale'}
        assert converted['scale'] == 0.001 and '--scale' in converted['warnings'][0]
        np.testing.assert_allclose(prediction(converted), prediction(sound), atol=1e-3)
        for result, flag in zip(refused, ['--scale 0.03', '--axes', '--axes'], strict=True):
            assert flag in ' '.join(result['refused']) and not result.keys() & PREDICTIONS


def test_every_rotation_is_told_and_a_mirror_image_is_sound(ranges):
    orientation = DataProfile.from_stored(ranges, 1).orientation

    def correction(matrix):
        return orientation.correction(shapes_of(Video.from_frames(figure(0, matrix), fps=FPS)))

    for rotation in ROTATIONS:
        np.testing.assert_array_equal(correction(rotation.T), rotation)
    assert correction(np.diag([-1, 1, 1])) is None
    assert correction(UPSIDE_DOWN) is not None


def test_the_suggested_axes_and_insisting_give_answers(classifier):
    (sound,), turned = Inferencer(classifier)(figure(0)), figure(0, ROS)
    assert '--axes=-y,-z,x' in Inferencer(classifier)(turned)[0]['refused'][0]
    (mended,) = Inferencer(classifier, reader={'axes': ['-y', '-z', 'x']})(turned)
    assert 'warnings' not in mended and mended['pred_score'] == sound['pred_score']
    (insisted,) = Inferencer(classifier, insist=True)(turned)
    assert 'pred_label' in insisted and '--axes' in insisted['warnings'][0]
    with pytest.raises(FourdetError, match='axes'):
        RecordingReader(axes=['x', 'x', 'z'])


def test_axes_turn_the_poses_too(tmp_path):
    np.save(tmp_path / 'drive.npy', np.array(figure(0, frames=3))[..., :3])
    poses = [np.c_[np.roll(np.eye(3), n, 0), [0.1 * n, 0, 0.2 * n]].ravel() for n in range(3)]
    np.savetxt(tmp_path / 'drive.poses.txt', poses)
    plain, turned = (
        RecordingReader(poses=True, pose_scale=1, axes=axes).read(tmp_path / 'drive.npy').video
        for axes in (None, ['z', '-x', '-y'])
    )
    np.testing.assert_allclose(turned.points, plain.points @ ROS.T, atol=1e-5)


def test_a_unit_is_converted_only_if_nothing_else_explains_the_size(classifier):
    large_and_near = [frame * [10, 10, 10, 1] - np.float32([0, 0, 55, 0]) for frame in figure(0)]
    assert 'refused' in Inferencer(classifier)(large_and_near)[0]
    stated = Inferencer(classifier, reader={'scale': 1})
    assert 'refused' in stated(figure(0, 1000 * np.eye(3)))[0]


@pytest.mark.parametrize('count', [1, 2, 5])
def test_a_handful_of_recordings_refuses_none_of_their_kind(classifier, count):
    inferencer = Inferencer(saved(classifier, 'few.pth', profile_of(count).ranges))
    others = [figure(n, size * np.eye(3)) for n, size in enumerate([0.65, 0.8, 1, 1.25, 1.5])]
    assert all('pred_label' in result for result in inferencer(others))
    assert 'pred_label' not in inferencer(figure(0, 30 * np.eye(3)))[0]


def test_a_profile_of_an_earlier_release_still_refuses(classifier, ranges):
    new = ('size', 'distance', 'videos', 'orientation')
    old = {name: pair for name, pair in ranges.items() if name not in new}
    inferencer = Inferencer(saved(classifier, 'old.pth', old))
    results = inferencer([figure(0), figure(0, 1000 * np.eye(3)), figure(0, ROS)])
    assert ['refused' in result for result in results] == [False, True, True]


def test_an_exported_spec_keeps_the_orientation(classifier):
    spec = Inferencer(classifier).spec
    kept = ModelSpec.from_json(spec.to_json()).profile.orientation
    np.testing.assert_array_equal(kept.weights, spec.profile.orientation.weights)


def test_a_model_with_bounds_converts_before_it_crops(classifier, ranges):
    path = saved(classifier, 'bounded.pth', ranges, bounds=[-9, 9, -9, 9, 0, 9])
    behind = figure(0, np.diag([-1, 1, -1]))
    sound, converted, lost = Inferencer(path)([figure(0), figure(0, 100 * np.eye(3)), behind])
    assert converted['scale'] == 0.01 and '--axes' in lost['refused'][0]
    np.testing.assert_allclose(converted['pred_scores'], sound['pred_scores'], atol=1e-3)

    stream = StreamingRecognizer(path)
    for wrong, flag in (behind, '--axes'), (figure(0, 100 * np.eye(3)), '--scale 0.01'):
        stream.reset()
        assert flag in list(map(stream.push, wrong))[-1]['refused'][0]
        assert 'refused' not in list(map(stream.push, figure(0, frames=20)))[-1]


def test_bounds_may_cut_a_subject_out_of_a_room(classifier, ranges):
    path = saved(classifier, 'cropping.pth', ranges, bounds=[-4, 4, -4, 4, 4, 9])
    wall = np.random.default_rng(0).uniform([-9, -5, 12, 0], [9, 5, 12.1, 1], (500, 4))
    room = [np.vstack([frame, wall]) for frame in figure(0)]
    assert 'pred_label' in Inferencer(path)(room)[0]
    assert not any('refused' in x for x in map(StreamingRecognizer(path).push, [wall] * 12 + room))


@pytest.mark.parametrize('task', TASKS)
def test_a_stream_reports_a_fault_and_answers_again(models, task):
    stream = StreamingRecognizer(models[task], min_score=0, min_motion=0)

    def answers(matrix):
        given = [*map(stream.push, figure(0, matrix, frames=40)), stream.flush()]
        stream.finish()
        return given, [np.max(x.get('pred_point_labels', x.get('pred_label', -1))) for x in given]

    wrong, labels = answers(ROS)
    assert max(labels) == -1 and not any(answer['final'] for answer in wrong)
    assert any('--axes' in ' '.join(answer.get('refused', ())) for answer in wrong)
    assert stream.counts['refusals']
    sound, labels = answers(None)
    assert max(labels) >= 0 and not any('refused' in answer for answer in sound)
    stream.reset()
    converted, converted_labels = answers(1000 * np.eye(3))
    assert converted_labels[-1] == labels[-1] and any(x.get('scale') == 0.001 for x in converted)


@pytest.fixture
def takes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {'sound.csv': None, '=turned.csv': ROS, 'mm.csv': 1000 * np.eye(3)}
    for name, matrix in names.items():
        write_recording(tmp_path / name, figure(0, matrix))
    return list(names)


def table(name):
    with open(name, encoding='utf-8-sig') as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize(('command', 'answer'), [('infer', 'pred_class'), ('embed', 'feature_0')])
def test_a_table_has_the_warnings_and_refusals(classifier, takes, capsys, command, answer):
    assert main([command, str(classifier), *takes, '--out', 'out.csv']) == 1
    sound, turned, converted = table('out.csv')
    assert sound[answer] and not sound['warnings'] and not sound['refused']
    assert turned['input'] == "'=turned.csv" and '--insist' in turned['refused']
    assert not turned[answer] and converted[answer] and '0.001' in converted['warnings']
    printed = capsys.readouterr()
    assert turned['refused'] in printed.err and converted['warnings'] in printed.out + printed.err

    assert main([command, str(classifier), *takes, '--out', 'out.csv', '--insist']) == 0
    assert table('out.csv')[1][answer] and '--axes' in table('out.csv')[1]['warnings']
    assert main([command, str(classifier), takes[1], '--out', 'out.csv', '--axes=-y,-z,x']) == 0
    assert table('out.csv')[0][answer] == sound[answer]


def test_arrays_and_point_files_have_them_too(models, takes, tmp_path):
    assert main(['embed', str(models['classification']), *takes]) == 1
    stored = np.load('features.npz')
    assert stored['input'].tolist() == ['sound.csv', 'mm.csv'] and len(stored['features']) == 2
    assert stored['refused_input'].tolist() == [takes[1]] and '--axes' in stored['refused'][0]

    assert main(['infer', str(models['semantic-segmentation']), *takes, '--points-dir=ply']) == 1
    assert sorted(path.name for path in (tmp_path / 'ply').iterdir()) == ['mm', 'sound']
    assert b'0.001' in (tmp_path / 'ply/mm/000000.ply').read_bytes().split(b'end_header')[0]


def test_live_prints_a_refusal_and_ends_as_usual(classifier, takes, capsys):
    options = ['--min-score=0', '--min-motion=0', '--source-options', 'speed=inf']
    for flags, is_refused in ([], True), (['--insist'], False), (['--axes=-y,-z,x'], False):
        assert main(['live', str(classifier), takes[1], *flags, *options]) == 0
        (line,) = map(json.loads, capsys.readouterr().out.splitlines())
        assert ('refused' in line, line['pred_label'] < 0) == (is_refused, is_refused)


def test_each_subject_of_a_scene_is_judged():
    room, options = np.stack(clouds(film(waving(12))[0])), {'reader': {'fps': 15}, 'scene': True}
    sound, converted, turned = Inferencer('msr', **options)(
        [200 * room, 2000 * room, 200 * room @ ROS.T]
    )
    labels = [[subject['pred_label'] for subject in x['subjects']] for x in (sound, converted)]
    assert labels[0] == labels[1] and converted['subjects'][0]['scale'] == 0.1
    assert ['refused' in subject for subject in turned['subjects']] == [True]

    stream = StreamingRecognizer('msr', min_score=0, **options)
    answers = [*map(stream.push, room), stream.flush()]  # In metres.
    assert '--scale' in answers[-1]['refused'][0]
    assert all(answer['pred_label'] == -1 for answer in answers)
