import errno
import re
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.runtime.live import LiveSession, Replay, open_source
from fourdet.runtime.live.recorder import Recorder
from fourdet.runtime.live.session import Backlog
from tests.runtime.live.stand_ins import PATIENCE, Given, Recognizer, radar_points

FRAMES = [radar_points(count, seed) for seed, count in enumerate([0, 3, 4, 0, 0, 5, 1, 2])]
READER = RecordingReader(channels=['doppler', 'snr', 'noise'])


@pytest.fixture
def clock(monkeypatch):
    """Time stands still for the backlog and the replay, until a test moves it."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr('fourdet.runtime.live.session.time', clock)
    monkeypatch.setattr('fourdet.runtime.live.source.time', clock)
    return clock


def labels(events):
    return [event['pred_label'] for event in events]


def test_events_are_the_final_answers_with_a_class_and_the_last_is_flushed(clock):
    session = LiveSession(Given(FRAMES))
    assert labels(session.events(Recognizer())) == [2, 3]
    assert (session.received, session.dropped) == (8, {})


def test_all_the_segments_that_wait_at_the_end_are_events(clock):
    recognizer = Recognizer()
    answers = [{'final': final, 'pred_label': n} for n, final in enumerate([True, True, False])]
    recognizer.flush = iter(answers).__next__
    assert labels(LiveSession(Given(FRAMES[1:3])).events(recognizer)) == [0, 1]


def test_an_action_ends_while_a_source_is_silent(clock):
    reported, recognizer = threading.Event(), Recognizer()

    def frames():
        yield from FRAMES[1:3]
        while not reported.wait(0.02):
            clock.now += len(recognizer.pushed) == 2

    source, recognizer.delay = Given(frames()), 0.8
    events = LiveSession(source).events(recognizer)
    timer = threading.Timer(PATIENCE, reported.set)
    timer.start()
    try:
        assert labels([next(events)]) == [2] and not source.has_ended.is_set()
    finally:
        timer.cancel()
        reported.set()
    assert list(events) == []


def test_a_failed_source_still_gets_its_last_event_and_its_recording(clock, tmp_path):
    source = Given(FRAMES, failure=FourdetError('unplugged'))
    events = LiveSession(source, tmp_path / 'a.csv').events(Recognizer())
    assert labels([next(events), next(events)]) == [2, 3]
    with pytest.raises(FourdetError, match='unplugged'):
        next(events)
    assert len(READER.read(tmp_path / 'a.csv').video) == 8


def test_channels_go_by_name(clock):
    recognizer = Recognizer(['Noise (dB)', 'doppler'])
    list(LiveSession(Given(FRAMES)).events(recognizer))
    frame, _ = recognizer.pushed[1]
    (read,) = recognizer.inferencer.reader.read([frame]).video
    assert (read == FRAMES[1][:, [0, 1, 2, 5, 3]]).all()


def test_a_missing_channel_is_an_error_before_anything_is_recorded(tmp_path):
    session = LiveSession(Given(FRAMES, ['doppler', 'snr']), tmp_path / 'a.csv')
    with pytest.raises(FourdetError, match='intensity.*snr.*--channels'):
        next(session.events(Recognizer(['doppler', 'intensity'])))
    assert not list(tmp_path.iterdir())


def test_a_frame_that_does_not_fit_its_source(clock):
    with pytest.raises(FourdetError, match=r'\[n, 4\].*\[3, 6\]'):
        list(LiveSession(Given(FRAMES, ['doppler'])).frames())


def test_a_consumer_at_a_third_of_the_rate_stays_within_the_lag(clock):
    backlog, lags = Backlog(max_lag=1.0), []
    for number in range(3000):
        clock.now = number / 8
        backlog.put((FRAMES[0], clock.now))
        if number % 3 == 0:
            lags.append(clock.now - backlog.get(0)[1])
    rest = list(iter(lambda: backlog.get(0), None))
    assert max(lags) == 1.0 and len(rest) <= 9 and len(lags) + len(rest) + backlog.dropped == 3000


def test_frames_that_a_stalled_consumer_missed_are_reported_and_recorded(clock, tmp_path):
    stalled = threading.Event()

    def ticking():
        for number in range(100):
            clock.now = number / 8
            yield radar_points(2, number)
            assert stalled.wait(PATIENCE)

    source, reports = Given(ticking()), []
    frames = LiveSession(source, tmp_path / 'a.csv', report=reports.append).frames()
    next(frames)
    stalled.set()
    assert source.has_ended.wait(PATIENCE)
    assert [round((seconds - 1.7e9) * 10) for _, seconds in frames] == list(range(91, 100))
    assert [re.findall(r'\d+', report) for report in reports] == [['100', '90']]
    assert len(READER.read(tmp_path / 'a.csv').video) == 100


def test_a_session_ends_after_its_seconds_and_closes_the_source(clock):
    source = Given(FRAMES)
    assert len(list(LiveSession(source, seconds=0.45).frames())) == 5
    assert source.has_ended.is_set()


def test_a_recording_replays_as_it_was_with_its_empty_frames(clock, tmp_path):
    sent = list(LiveSession(Given([*FRAMES, []]), tmp_path / 'new/a.csv').frames())
    replay = open_source(str(tmp_path / 'new/a.csv'), {'speed': 'inf'}, READER)
    for ours, theirs in zip(LiveSession(replay).frames(), sent, strict=True):
        assert np.array_equal(ours[0], theirs[0]) and ours[1] == pytest.approx(theirs[1], abs=1e-5)


def test_a_recording_replaces_no_file_and_leaves_no_empty_one(tmp_path):
    (tmp_path / 'a.csv').write_text('mine')
    with pytest.raises(FourdetError, match='a.csv'):
        next(LiveSession(Given(FRAMES), tmp_path / 'a.csv').frames())
    with pytest.raises(FourdetError, match='a.npy.*csv'):
        Recorder(tmp_path / 'a.npy', [])
    with pytest.raises(FourdetError, match='no port'):
        next(LiveSession(Given([], failure=FourdetError('no port')), tmp_path / 'b.csv').frames())
    assert [path.read_text() for path in tmp_path.iterdir()] == ['mine']


@pytest.mark.filterwarnings('error')
def test_a_recording_without_any_point_can_be_read_as_a_negative(clock, tmp_path):
    list(LiveSession(Given([[], []]), tmp_path / 'a.csv').frames())
    assert READER.read(tmp_path / 'a.csv', may_be_empty=True).video.ends.tolist() == [0, 0]


def test_a_full_disk_leaves_whole_frames(tmp_path):
    recorder = Recorder(tmp_path / 'a.csv', READER.channels)
    recorder.write(FRAMES[1], 0.0)
    write = recorder._file.write

    def write_some(data):
        write(data[:70])
        raise OSError(errno.ENOSPC, 'No space left on device')

    recorder._file.write = write_some
    with pytest.raises(FourdetError, match='a.csv: No space'):
        recorder.write(FRAMES[2], 0.1)
    recorder.close()
    assert np.array_equal(READER.read(tmp_path / 'a.csv').video.points, FRAMES[1])


def test_a_replay_keeps_the_pace_and_fills_a_radars_pauses(clock, tmp_path):
    (tmp_path / 'a.csv').write_text('frame,x,y,z\n10,1,2,3\n11,1,2,3\n12,1,2,3\n15,4,5,6\n')

    def wait(seconds):
        clock.now += seconds

    reader = RecordingReader(scale=0.5, bounds=[0, 1, 0, 1, 0, 1])  # A replay ignores these.
    frames = Replay(tmp_path / 'a.csv', 2, reader).frames(SimpleNamespace(wait=wait))
    points, times, arrivals = zip(*((*frame, clock.now) for frame in frames), strict=True)
    assert list(map(len, points)) == [1, 1, 1, 0, 0, 1] and points[-1].tolist() == [[4, 5, 6]]
    assert times == pytest.approx(1 + np.arange(6) / 10)
    assert arrivals == pytest.approx(np.arange(6) / 20)


@pytest.mark.parametrize(
    ('source', 'options', 'message'),
    [
        ('kinect:0', {}, 'kinect:0.*replay.*ti-mmwave.*--import'),
        ('ti-mmwave', {}, 'ti-mmwave:/dev/'),
        ('replay:a.csv', {'sped': '2'}, 'sped.*speed'),
        ('replay:a.csv', {'speed': 'fast'}, 'speed.*fast'),
        ('replay:a.csv', {'speed': '0'}, 'speed.*0'),
        ('replay:a.csv', {}, 'a.csv: No such file'),
    ],
)
def test_bad_sources(source, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FourdetError, match=message):
        open_source(source, options)
