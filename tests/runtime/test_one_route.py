"""A file, its renamed copy, its array, `fourdet test` and a stream give the same answer."""

import copy
import shutil

import mmengine
import numpy as np
import pytest

from fourdet import apis, runtime
from fourdet.cli import main
from fourdet.engine import load_config
from fourdet.io import read_mat_depth
from fourdet.runtime import Inferencer, StreamingRecognizer
from fourdet.transforms.pipeline import seed_by_number
from fourdet.transforms.points import draw_evenly
from tests.helpers import train
from tests.runtime.models import FPS, frames_of, make_model


def dumped_by_test(config, checkpoint, folder, *more):
    arguments = ['test', config, checkpoint, '--work-dir', folder, '--dump', folder / 'a.pkl']
    assert main(list(map(str, [*arguments, *more]))) == 0
    return mmengine.load(folder / 'a.pkl')


def by_each_route(checkpoint, folder):
    renamed = shutil.copy(folder / 'data/take.csv', folder / 'another name.csv')
    return Inferencer(checkpoint)([folder / 'data/take.csv', renamed, frames_of(0)])


def streamed(checkpoint, frames):
    recognizer = StreamingRecognizer(checkpoint, min_score=0, min_motion=0)
    assert not any(recognizer.push(frame)['final'] for frame in frames)
    return recognizer.flush()


def test_apis_has_the_same_classes():
    assert apis.Inferencer is runtime.Inferencer
    assert apis.StreamingRecognizer is runtime.StreamingRecognizer


def test_classification(tmp_path):
    checkpoint = make_model('classification', tmp_path)
    clips = [
        clip['pred_score'] for clip in dumped_by_test(tmp_path / 'config.py', checkpoint, tmp_path)
    ]
    assert np.ptp(clips, axis=0).max() > 0.01  # The frames and points that are drawn matter.
    for result in (*by_each_route(checkpoint, tmp_path), streamed(checkpoint, frames_of(0))):
        np.testing.assert_allclose(result['pred_scores'], np.mean(clips, axis=0), atol=1e-5)


def test_action_segmentation(tmp_path):
    checkpoint = make_model('action-segmentation', tmp_path)
    sums = np.zeros((12, 2))
    for clip in dumped_by_test(tmp_path / 'config.py', checkpoint, tmp_path):
        sums[clip['frame_indices']] += clip['pred_frame_scores'].numpy()
    scores = sums / sums.sum(axis=1, keepdims=True)
    for result in by_each_route(checkpoint, tmp_path):
        assert result['pred_frame_labels'].tolist() == scores.argmax(axis=1).tolist()
        for segment in result['segments']:
            own = scores[segment['start_frame'] : segment['end_frame'] + 1]
            assert segment['pred_score'] == pytest.approx(own.mean(axis=0).max(), abs=1e-5)


def test_semantic_segmentation(tmp_path):
    checkpoint = make_model('semantic-segmentation', tmp_path)
    clips = dumped_by_test(tmp_path / 'config.py', checkpoint, tmp_path)
    tested = np.concatenate([c['pred_point_labels'][0][c['nearest_sample']] for c in clips])
    assert 0.05 < tested.mean() < 0.95
    for result in by_each_route(checkpoint, tmp_path):
        labels = np.concatenate(result['pred_point_labels'])
        assert labels[labels >= 0].tolist() == tested.tolist()


def test_the_stream_names_the_frames_that_it_classified(tmp_path):
    checkpoint, rng = make_model('classification', tmp_path), np.random.default_rng(0)
    still = rng.normal(size=(200, 4)).astype(np.float32)
    moving = [still + np.float32([3 * step, 0, 0, 0]) for step in range(1, 9)]
    moving[4] = still[:0]
    frames = [still] * 15 + moving + [moving[-1]] * 15
    recognizer = StreamingRecognizer(checkpoint, min_score=0)
    (final,) = [answer for answer in map(recognizer.push, frames) if answer['final']]
    assert final['start'] == pytest.approx(15 / FPS) and 11 <= final['start_frame'] < 15
    (result,) = Inferencer(checkpoint)(frames[final['start_frame'] : final['end_frame'] + 1])
    np.testing.assert_allclose(final['pred_scores'], result['pred_scores'], atol=1e-5)


def test_a_test_clips_points_do_not_depend_on_the_numpy_release():
    # NumPy does not promise this. If it fails, a robot and a workstation would draw differently.
    assert draw_evenly(1000, 4, seed_by_number(1)).tolist() == [557, 520, 991, 887]
    assert draw_evenly(3, 4, seed_by_number(2)).tolist() == [2, 1, 0, 2]


def test_real_msr_videos(shared, tmp_path):
    data, names = shared / 'data/msr_action3d', ['a03_s07_e01', 'a04_s07_e01']
    (tmp_path / 'msr_action3d').mkdir()
    paths = [shutil.copy(next(data.rglob(f'{name}*')), tmp_path / 'msr_action3d') for name in names]
    clips = dumped_by_test('pptr/pptr-small_msr', 'msr', tmp_path, '--data-root', tmp_path)
    for name, path in zip(names, paths, strict=True):
        tested = np.mean([clip['pred_score'] for clip in clips if clip['video'] == name], axis=0)
        renamed = shutil.copy(path, tmp_path / 'renamed.mat')
        depths = read_mat_depth(renamed, 'depth')
        for result in (*Inferencer('msr')([path, renamed, depths]), streamed('msr', depths)):
            np.testing.assert_allclose(result['pred_scores'], tested, atol=1e-5)


def test_a_replaced_model_and_its_classes_count(tmp_path):
    inferencer = Inferencer(make_model('classification', tmp_path))
    (before,) = inferencer(frames_of(0))
    inferencer.model = copy.deepcopy(inferencer.model)
    inferencer.model.head.logits.bias.data[1 - before['pred_label']] += 99
    inferencer.model.classes = ['x', 'y']
    assert inferencer(frames_of(0))[0]['pred_class'] == 'yx'[before['pred_label']]


def test_a_datasets_own_limit_of_points_reaches_inference(tmp_path):
    make_model('classification', tmp_path)
    cfg = load_config(tmp_path / 'config.py', {'test_dataloader.dataset.max_points': 50})
    cfg.train_dataloader = copy.deepcopy(cfg.test_dataloader)
    cfg.train_dataloader.dataset.update(max_points=30, test_mode=False)
    cfg.merge_from_dict({'default_hooks.setup_check': None, 'default_hooks.preflight': None})
    cfg.train_cfg, cfg.optim_wrapper = (
        {'by_epoch': True, 'max_epochs': 1},
        {'optimizer': {'type': 'SGD'}},
    )
    tested = train(cfg).test_dataloader.dataset.load_video(0)
    read = Inferencer(tmp_path / 'run/epoch_1.pth').reader.read(tmp_path / 'data/take.csv')
    assert np.array_equal(read.video.points, tested.points) and len(tested[3]) == 50
