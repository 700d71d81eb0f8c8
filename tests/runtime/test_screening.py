"""An input that is unlike the training data is warned of or refused, and never gives a NaN."""

import json
import re
import warnings

import numpy as np
import pytest
import torch

from fourdet.checkpoint import read_contents
from fourdet.checks.profile import DataProfile
from fourdet.cli import main
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.runtime import Inferencer, ModelSpec, StreamingRecognizer
from tests.runtime.models import FPS, frames_of, make_model, write_recording


def with_profile(checkpoint, ranges=None):
    stored = read_contents(checkpoint)
    videos = (Video.from_frames(frames_of(seed), fps=FPS) for seed in range(1, 30))
    stored['meta']['profile'] = ranges or DataProfile.of_videos(videos).ranges
    torch.save(stored, path := checkpoint.with_name('profiled.pth'))
    return path


@pytest.fixture(scope='module')
def unprofiled(tmp_path_factory):
    return make_model('classification', tmp_path_factory.mktemp('model'))


@pytest.fixture(scope='module')
def checkpoint(unprofiled):
    return with_profile(unprofiled)


def changed(change, seed=0):
    return [np.float32(change(frame)) for frame in frames_of(seed)]


def with_point(point):
    frames = frames_of(0)
    frames[5] = np.vstack([frames[5], np.float32(point)])
    return frames


def test_like_input_gets_no_warning(checkpoint):
    inferencer = Inferencer(checkpoint)
    with warnings.catch_warnings():
        warnings.simplefilter('error')
        moved = changed(lambda frame: frame + [50, 0, 0, 0])  # The pipeline centres its clips.
        results = inferencer([moved, *map(frames_of, range(30, 50))])
    assert not any('warnings' in result for result in results)
    assert ModelSpec.from_json(inferencer.spec.to_json()).profile == inferencer.spec.profile


@pytest.mark.parametrize(
    ('frames', 'outcome', 'flag'),
    [
        (changed(lambda frame: frame * [30, 30, 30, 1]), 'refused', '--scale'),
        (changed(lambda frame: frame * [1, 1, 0.1, 1]), 'warnings', '--intrinsics'),
        (changed(lambda frame: frame[:6]), 'warnings', '--bounds'),
        (changed(lambda frame: frame + [0, 0, 0, 6]), 'warnings', '--channels'),
        (changed(lambda frame: frame + [0, 0, 0, 40]), 'refused', '--channels'),
        (changed(lambda frame: frame * [1, 1, 1, 100]), 'refused', '--channels'),
        (changed(lambda f: np.vstack([f, f[:1] * 0 + [9, 0, 0, 0]])), 'warnings', '--bounds'),
        (frames_of(0)[:1], 'refused', '--frame-column'),
        (frames_of(0)[:1] * 12, 'refused', 'frozen'),
        (
            [np.vstack([f, [[9, 0, 0, 0]] * (n > 7) or f[:0]]) for n, f in enumerate(frames_of(0))],
            'warnings',
            '--bounds',
        ),
    ],
)
def test_a_difference_is_warned_of_or_refused(checkpoint, frames, outcome, flag):
    inferencer = Inferencer(checkpoint)
    for call in (inferencer, inferencer.embed):
        with pytest.warns(UserWarning) as caught:
            (result,) = call(frames)
        texts = [*result.get('warnings', ()), *result.get('refused', ())]
        assert sorted(texts) == sorted(str(warning.message) for warning in caught)
        assert any(flag in text for text in result[outcome])
        assert bool(result.keys() & {'pred_label', 'feature'}) == (outcome == 'warnings')


def test_a_stray_training_point_widens_nothing():
    videos = [Video.from_frames(frames_of(seed), fps=FPS) for seed in range(1, 9)]
    videos.append(Video.from_frames(with_point([1000, 0, 0, 1e6]), fps=FPS))
    ranges = DataProfile.of_videos(videos).ranges
    assert ranges['farthest'][1][0] < 10 and ranges['reach'][1][0] < 10


def test_the_frame_rate_and_the_place(checkpoint, tmp_path):
    with pytest.warns(UserWarning, match=r'0\.01.* 10\b.*--fps'):
        Inferencer(checkpoint)(frames_of(0), timestamps=100 * np.arange(12))
    stored = read_contents(checkpoint)
    stored['meta']['test_pipeline'][2]['center'] = False
    torch.save(stored, tmp_path / 'a.pth')
    with pytest.warns(UserWarning, match=r'\by\b.* 50'):
        Inferencer(tmp_path / 'a.pth')(changed(lambda frame: frame + [0, 50.1, 0, 0]))


@pytest.mark.parametrize('point', [[1e4, 0, 0, 0], [0, 1e20, 0, 0], [0, 0, 1, 1e20]])
def test_a_stray_point_changes_no_answer(checkpoint, point):
    inferencer = Inferencer(checkpoint)
    with pytest.warns(UserWarning, match=r'\b1 .*--bounds'):
        (result,) = inferencer(with_point(point))
    assert result['pred_score'] == inferencer(frames_of(0))[0]['pred_score']


def test_a_model_without_a_profile(unprofiled):
    inferencer = Inferencer(unprofiled)
    with pytest.warns(UserWarning, match='--bounds'):
        (result,) = inferencer(with_point([1e20, 0, 0, 0]))
    assert result['pred_score'] == inferencer(frames_of(0))[0]['pred_score']
    with pytest.warns(UserWarning, match='--scale'):
        assert 'refused' in inferencer(changed(lambda frame: 1000 * frame))[0]


@pytest.mark.filterwarnings('ignore')
@pytest.mark.parametrize('task', ['classification', 'action-segmentation', 'semantic-segmentation'])
def test_no_answer_is_made_of_nan(task, tmp_path):
    inferencer = Inferencer(make_model(task, tmp_path), insist=True)
    for call in (inferencer, inferencer.embed):
        with pytest.raises(FourdetError, match='array 0.*finite'):
            call(changed(lambda frame: 1e36 * frame))


def test_a_stray_point_of_a_scan_has_no_label(tmp_path):
    inferencer = Inferencer(with_profile(make_model('semantic-segmentation', tmp_path)))
    with pytest.warns(UserWarning, match='--bounds'):
        labels = inferencer(with_point([1e4, 0, 0, 0]))[0]['pred_point_labels'][5]
    assert labels.tolist() == [*inferencer(frames_of(0))[0]['pred_point_labels'][5], -1]


def test_a_stream_warns_once_and_marks_every_answer(checkpoint):
    recognizer = StreamingRecognizer(checkpoint, min_score=0, min_motion=0)
    with pytest.warns(UserWarning, match='--scale') as caught:
        for seed in range(2):
            list(map(recognizer.push, changed(lambda frame: frame * [10, 10, 10, 1], seed)))
            assert '--scale' in recognizer.flush()['warnings'][0]
    assert len(caught) == 1


@pytest.mark.parametrize('ranges', [{'extent': [[1], [2]]}, {'fps': 'fast'}, {'level': [[], []]}])
def test_a_damaged_profile_is_refused(unprofiled, tmp_path, ranges):
    (copy := tmp_path / 'a.pth').write_bytes(unprofiled.read_bytes())
    with pytest.raises(FourdetError, match='profiled.pth.*profile'):
        Inferencer(with_profile(copy, ranges))


@pytest.mark.filterwarnings('ignore')
def test_a_batch_loses_nothing(checkpoint, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recording(tmp_path / 'good.csv', frames_of(0))
    write_recording(tmp_path / 'odd.csv', changed(lambda frame: frame * [10, 10, 10, 1]))
    (tmp_path / 'bad.csv').write_text('frame,x\n1,2')
    inputs = [str(checkpoint), 'bad.csv', 'good.csv', 'gone.csv', 'odd.csv']
    assert main(['infer', *inputs, '--json']) == 1
    printed = capsys.readouterr()
    good, odd = json.loads(printed.out)
    assert 'warnings' not in good and 'odd.csv' in odd['warnings'][0]
    assert 'bad.csv' in printed.err and 'gone.csv' in printed.err

    assert main(['embed', *inputs]) == 1
    assert '--split-gap' in capsys.readouterr().out
    stored = np.load('features.npz')
    assert stored['input'].tolist() == ['good.csv', 'odd.csv']
    assert stored['warnings'].tolist() == ['', odd['warnings'][0]]
    for flags, text in (([], '2 features.*--whole'), (['--whole'], '1 feature')):
        assert main(['embed', str(checkpoint), 'good.csv', '--split-gap', '1', *flags]) == 0
        assert re.search(text, capsys.readouterr().out)
