"""The example node and its EventFeed, behind drivers with the habits of real ones."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fourdet.errors import FourdetError
from fourdet.runtime import StreamingRecognizer
from fourdet.runtime.live import EventFeed
from tests.runtime.live.ros import cloud, run_node, ti_cloud
from tests.runtime.models import FPS, frames_of, make_model
from tests.runtime.test_stream import events
from tests.runtime.test_stream_faults import EMPTY, gestures

pytestmark = pytest.mark.filterwarnings('ignore::fourdet.runtime.screening.InputWarning')
START = 1.7e9 + 0.35
FRAMES = gestures(3)[20:]
TIMES = START + np.arange(len(FRAMES)) / FPS


@pytest.fixture(scope='module')
def models(tmp_path_factory):
    """One classifier, as if trained on recordings that were read in different ways."""
    folder = tmp_path_factory.mktemp('classifier')
    stored = torch.load(make_model('classification', folder))
    stored['meta']['profile'] = {'fps': [[FPS], [FPS]]}  # No frame differs from this profile.
    readers = {
        'plain': {},
        'radar': {'split_gap': 8},
        'doppler': {'channels': ['doppler']},
        'snr': {'channels': ['snr']},
        'turned': {'channels': ['doppler'], 'axes': ['x', '-z', 'y']},
    }
    reader = stored['meta']['dataset_meta']['reader']
    for name, settings in readers.items():
        stored['meta']['dataset_meta']['reader'] = reader | settings
        torch.save(stored, folder / f'{name}.pth')
    return {name: str(folder / f'{name}.pth') for name in readers}


def sent(message_of, frames=FRAMES):
    """The messages of a driver that publishes nothing for a frame without points."""
    times = (START + np.arange(len(frames)) / FPS).tolist()
    return [(t, message_of(x, t)) for x, t in zip(frames, times, strict=True) if len(x)]


def assert_events(found, model, frames=FRAMES):
    """They are the events of a stream that gets every frame, each with its true time."""
    expected = events(StreamingRecognizer(model), frames, START + np.arange(len(frames)) / FPS)
    assert len(expected) == 3
    for key in 'pred_scores', 'start', 'end':
        np.testing.assert_allclose([x[key] for x in found], [x[key] for x in expected], atol=1e-4)


@pytest.mark.parametrize('model', ['plain', 'radar'])
def test_an_action_ends_when_the_sensor_falls_silent(models, model):
    seen = run_node(sent(cloud), TIMES[-1], model=models[model])
    assert_events(seen.events, models[model])
    assert [x['sensor_start'] - START for x in seen.events] == pytest.approx(
        [0, 3.2, 6.4], abs=1e-4
    )
    delays = np.subtract(seen.published, [x['sensor_end'] for x in seen.events])
    assert ((delays > 0.7) & (delays < 1)).all()
    assert seen.subscription == ('points', 'newest') and seen.is_shut_down and not seen.errors


def test_a_driver_that_publishes_empty_clouds_gets_the_same_events(models):
    messages = [(t, cloud(x, t)) for x, t in zip(FRAMES, TIMES.tolist(), strict=True)]
    assert_events(run_node(messages, TIMES[-1], model=models['radar']).events, models['radar'])


def test_stray_points_between_silences_do_not_add_up_to_motion(models):
    rng = np.random.default_rng(0)
    strays = [rng.uniform(-3, 3, (1, 4)) if n % 4 == 0 else EMPTY for n in range(200)]
    assert run_node(sent(cloud, strays), START + 25, model=models['radar']).events == []


@pytest.mark.parametrize(
    'stamp_at',
    [lambda t: 0, lambda t: 50, lambda t: int(t) / 1e6, int, lambda t: min(t, START + 0.5)],
    ids=['zero', 'constant', 'seconds-as-microseconds', 'whole-seconds', 'freezing-later'],
)
def test_frames_without_usable_stamps_are_timed_by_their_arrival(models, stamp_at):
    messages = sent(lambda points, t: cloud(points, stamp_at(t)))
    with pytest.warns(UserWarning, match='arrival') as caught:
        seen = run_node(messages, TIMES[-1], model=models['radar'])
    assert_events(seen.events, models['radar'])
    assert len([x for x in caught if 'timestamps' in str(x.message)]) == 1


def test_good_stamps_are_preferred_to_irregular_arrivals(models):
    delays = np.random.default_rng(0).uniform(0, 0.3, len(FRAMES))
    arrivals = np.maximum.accumulate(TIMES + delays + 500).tolist()
    messages = [(a, cloud(x, t)) for a, x, t in zip(arrivals, FRAMES, TIMES.tolist(), strict=True)]
    seen = run_node(messages, arrivals[-1], model=models['radar'])
    assert_events(seen.events, models['radar'])
    assert seen.events[0]['sensor_start'] == pytest.approx(START, rel=0, abs=1e-4)


def from_ti_driver():
    return sent(lambda points, t: ti_cloud(np.c_[points, np.full(len(points), 30)], t))


@pytest.mark.parametrize('model', ['doppler', 'snr', 'turned'])
def test_the_preset_gives_a_model_the_boards_own_points(models, model):
    order = [0, 1, 2, 4, 3] if model == 'snr' else [0, 1, 2, 3, 4]
    messages = sent(lambda x, t: ti_cloud(np.c_[x, np.full(len(x), 30)][:, order], t))
    seen = run_node(messages, TIMES[-1], model=models[model], driver='ti-mmwave')
    assert_events(seen.events, models[model])
    assert seen.events[0]['sensor_start'] == pytest.approx(START, rel=0, abs=1e-4)


def test_the_parameters_for_axes_and_channels_can_do_the_same(models):
    messages, model = from_ti_driver(), models['doppler']
    seen = run_node(messages, TIMES[-1], model=model, axes='-y,x,z', channels='velocity')
    assert_events(seen.events, model)
    with pytest.raises(AssertionError):  # The names alone are not enough.
        assert_events(run_node(messages, TIMES[-1], model=model, channels='velocity').events, model)


def test_without_the_preset_the_error_suggests_it(models):
    seen = run_node(from_ti_driver(), TIMES[-1], model=models['doppler'])
    assert seen.events == [] and 'driver:=ti-mmwave' in seen.errors[0]


@pytest.mark.parametrize(('name', 'value'), [('driver', 'it'), ('axes', 'x,x,z')])
def test_a_bad_parameter_stops_the_node(models, name, value):
    with pytest.raises(FourdetError, match=name):
        run_node([], 0, model=models['plain'], **{name: value})


def test_the_node_survives_a_damaged_cloud(models):
    damaged = cloud(FRAMES[0], START)
    damaged.data = damaged.data[:20]
    seen = run_node([(START - 1, damaged), *sent(cloud)], TIMES[-1], model=models['plain'])
    assert len(seen.events) == 3 and len(seen.errors) == 1


def columns_of(points):
    return dict(zip(['x', 'y', 'z', 'heat'], points.T, strict=True))


def test_a_slow_model_is_not_mistaken_for_a_silent_sensor(models, monkeypatch):
    clock, recognizer = SimpleNamespace(now=0.0), StreamingRecognizer(models['plain'])
    feed, push = EventFeed(recognizer, clock=lambda: clock.now), recognizer.push

    def slow_push(*frame):
        clock.now += 5
        return push(*frame)

    monkeypatch.setattr(recognizer, 'push', slow_push)
    for points, seconds in zip(FRAMES[:12], TIMES, strict=False):
        assert feed.push(columns_of(points), seconds) + feed.poll() == []
    clock.now += 1
    (event,) = feed.poll()
    assert (event['start_frame'], event['end_frame']) == (0, 11) and feed.poll() == []


def test_silence_ends_all_of_a_segmenters_open_segments(tmp_path):
    clock, model = SimpleNamespace(now=0.0), make_model('action-segmentation', tmp_path)
    feed, found = EventFeed(StreamingRecognizer(model), clock=lambda: clock.now), []
    for points in frames_of(0):
        clock.now += 1 / FPS
        found += feed.push(columns_of(points))
    clock.now += 2
    found += feed.poll()
    segments = feed.recognizer.inferencer(frames_of(0))[0]['segments']
    assert [x['end_frame'] for x in found] == [x['end_frame'] for x in segments]
