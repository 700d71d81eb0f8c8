"""A stream gives each task's offline answer."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from fourdet.errors import FourdetError
from fourdet.runtime import Inferencer, StreamingRecognizer
from tests.runtime.models import FPS, frames_of, make_model


def edited(checkpoint, folder, *first_steps, **meta):
    stored = torch.load(checkpoint)
    stored['meta'] |= meta
    if first_steps:
        stored['meta']['test_pipeline'][:1] = first_steps
    torch.save(stored, folder / 'edited.pth')
    return folder / 'edited.pth'


def events(recognizer, frames, times=None):
    answers = map(recognizer.push, frames, [None] * len(frames) if times is None else times)
    return [answer for answer in answers if answer['final']] + recognizer.finish()


@pytest.fixture(scope='module')
def segmenter(tmp_path_factory):
    return make_model('action-segmentation', tmp_path_factory.mktemp('segmenter'))


@pytest.fixture(scope='module')
def labeller(tmp_path_factory):
    return make_model('semantic-segmentation', tmp_path_factory.mktemp('labeller'))


@pytest.mark.parametrize(
    'window',
    [
        {'step': 3, 'cover': True},
        {'step': 1},
        {'step': 4, 'stride': 2, 'cover': True},
        {'step': 3, 'stride': 3},
        {'step': 9, 'cover': True},
        {'step': 9},
    ],
    ids=str,
)
def test_segments_are_the_offline_ones(segmenter, tmp_path, window):
    model = edited(segmenter, tmp_path, {'type': 'WindowFrames', 'num_frames': 4, **window})
    recognizer, frames = StreamingRecognizer(model, min_score=0), frames_of(0) + frames_of(1) * 2
    for length in 1, 3, 13, 36:
        recognizer.reset()
        streamed = events(recognizer, frames[:length])
        offline = recognizer.inferencer(frames[:length])[0]['segments']
        for ours, theirs in zip(streamed, offline, strict=True):
            assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-5)
    assert len(offline) > 2


def test_a_frames_label_comes_after_the_stated_delay(segmenter):
    recognizer, frames = StreamingRecognizer(segmenter, min_score=0), frames_of(0) + frames_of(1)
    assert recognizer.delay == 4 / FPS
    labels = recognizer.inferencer(frames)[0]['pred_frame_labels']
    answers = list(map(recognizer.push, frames))
    assert [answer['pred_label'] for answer in answers[:4]] == [-1] * 4
    assert {answer['final'] for answer in answers[4:]} == {True, False}
    for number, answer in enumerate(answers[4:]):
        if answer['final']:
            assert answer['end_frame'] == number - 1
        else:
            assert (answer['frame'], answer['pred_label']) == (number, labels[number])


def test_no_action_and_unsure_segments_are_no_events(segmenter, tmp_path):
    frames = frames_of(0) + frames_of(1)
    every = events(StreamingRecognizer(segmenter, min_score=0), frames)
    renamed = edited(segmenter, tmp_path, classes=['no action', 'b'])
    wanted = [event for event in every if event['pred_class'] == 'b']
    assert events(StreamingRecognizer(renamed, min_score=0), frames) == wanted != every
    middle = np.median([event['pred_score'] for event in every])
    sure = [event for event in every if event['pred_score'] >= middle]
    assert events(StreamingRecognizer(segmenter, min_score=middle), frames) == sure != every


def test_a_restart_ends_the_segments_and_loses_none(segmenter):
    recognizer, times = StreamingRecognizer(segmenter, min_score=0), np.arange(12) / FPS
    with pytest.warns(UserWarning, match='timestamps'):
        streamed = events(recognizer, frames_of(0) + frames_of(1), [*times + 50, *times])
    first, second = (x['segments'] for x in recognizer.inferencer([frames_of(0), frames_of(1)]))
    starts = [x['start'] + 50 for x in first] + [x['start'] for x in second]
    assert [event['sensor_start'] for event in streamed] == pytest.approx(starts)
    elapsed = [x['start'] for x in first] + [x['start'] + 12 / FPS for x in second]
    assert [event['start'] for event in streamed] == pytest.approx(elapsed)


def test_start_and_end_are_the_offline_ones_with_jitter_and_a_gap(segmenter):
    recognizer, frames = StreamingRecognizer(segmenter, min_score=0), frames_of(0) + frames_of(1)
    steps = np.random.default_rng(0).uniform(0.09, 0.11, len(frames))
    segments = recognizer.inferencer(frames)[0]['segments']
    before_gap = next(x for x in segments[:-1] if x['end_frame'] >= 8)['end_frame']
    steps[before_gap + 1] = 0.4
    times = 1000 + steps.cumsum()
    offline = recognizer.inferencer(frames, timestamps=times)[0]['segments']
    spans = [(x['start'], x['end']) for x in offline]
    assert [(x['start'], x['end']) for x in events(recognizer, frames, times)] == spans
    between = [later[0] - earlier[1] for earlier, later in zip(spans, spans[1:], strict=False)]
    assert spans[0][0] == 0 and [x for x in between if x] == [pytest.approx(0.3, abs=0.02)]


def test_a_segmenter_keeps_few_frames_and_windows_in_an_empty_room(segmenter):
    recognizer = StreamingRecognizer(segmenter)
    for _ in range(60):
        recognizer.push(np.empty((0, 4)))
    assert len(recognizer._policy.frames) == 5 and len(recognizer._policy._windows) <= 3


@pytest.mark.parametrize('interval', [None, 1 / FPS])
def test_point_labels_are_the_offline_ones(labeller, tmp_path, interval):
    model = edited(
        labeller, tmp_path, {'type': 'PastFrames', 'num_frames': 3, 'interval': interval}
    )
    frames, times = frames_of(1), np.delete(np.arange(14), [6, 9]) / FPS
    frames[4][7] = np.nan
    recognizer = StreamingRecognizer(model)
    streamed = [x['pred_point_labels'].tolist() for x in map(recognizer.push, frames, times)]
    (offline,) = Inferencer(model)(frames, timestamps=times)
    assert streamed == [labels.tolist() for labels in offline['pred_point_labels']]
    assert streamed[2] == [] and streamed[4][7] == -1 and set(streamed[5]) == {0, 1}
    assert recognizer.counts['dropped_points'] == 1 and recognizer.finish() == []


def test_poses_and_views_give_the_offline_labels(labeller, tmp_path):
    sampler = {'type': 'PastFrames', 'num_frames': 3, 'views': 2}
    model = edited(labeller, tmp_path, sampler, {'type': 'CropHalf', 'margin': 0.2})
    frames, poses = frames_of(1)[3:], np.tile(np.eye(4), (9, 1, 1))
    poses[:, :3, :3] = Rotation.from_euler('z', np.arange(9)[:, None] / 3).as_matrix()
    poses[:, :3, 3] = np.arange(9)[:, None] * [0.3, 0.1, 0.05]
    (folder := tmp_path / 'drive').mkdir()
    for number, frame in enumerate(frames):
        np.save(folder / f'{number}.npy', frame)
    np.savetxt(folder / 'poses.txt', poses[:, :3].reshape(9, 12))
    recognizer = StreamingRecognizer(model, reader={'poses': True})
    offline = np.concatenate(recognizer.inferencer(folder)[0]['pred_point_labels'])
    answers = [recognizer.push(x, pose=pose) for x, pose in zip(frames, poses, strict=True)]
    assert np.concatenate([x['pred_point_labels'] for x in answers]).tolist() == offline.tolist()
    recognizer.reset()
    with pytest.warns(UserWarning, match='`pose`'):
        unmoved = np.concatenate([recognizer.push(x)['pred_point_labels'] for x in frames])
    assert (unmoved != offline).any()
    with pytest.raises(FourdetError, match=r'\[4, 4\].*\[7\]'):
        recognizer.push(frames[0], pose=np.ones(7))


def test_a_point_cloud_message_is_its_points_at_its_stamp(segmenter):
    def message(number, frame):
        names = enumerate(['heat', 'x', 'y', 'z'])
        return SimpleNamespace(
            header=SimpleNamespace(stamp=SimpleNamespace(sec=7, nanosec=number * 50_000_000)),
            fields=[SimpleNamespace(name=x, offset=4 * n, datatype=7, count=1) for n, x in names],
            **{'height': 1, 'width': len(frame), 'point_step': 16, 'row_step': 16 * len(frame)},
            is_bigendian=False,
            data=np.roll(frame, 1, axis=1).tobytes(),
        )

    frames, times = frames_of(0), [7 + n * 50_000_000 / 1e9 for n in range(12)]
    messages = [message(*pair) for pair in enumerate(frames)]
    expected = events(StreamingRecognizer(segmenter), frames, times)
    assert events(StreamingRecognizer(segmenter), messages) == expected != []
    messages[0].data = b'cut short'
    with pytest.raises(FourdetError, match='the frame'):
        StreamingRecognizer(segmenter).push(messages[0])


def test_a_model_that_looks_ahead_is_refused(labeller, tmp_path):
    model = edited(labeller, tmp_path, {'type': 'WindowFrames', 'num_frames': 3})
    with pytest.raises(FourdetError, match='PastFrames.*WindowFrames'):
        StreamingRecognizer(model)
