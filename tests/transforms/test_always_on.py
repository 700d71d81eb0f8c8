import numpy as np
import pytest

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.transforms import (
    AddSizeChannels,
    ClipData,
    EmptyFrames,
    PartialAction,
    SamplePoints,
    SpreadFrames,
    StaticClutter,
    StrayPoints,
)
from fourdet.transforms.pipeline import Pipeline

FRAMES = [np.full((3, 4), [0, 5, 0, number]) for number in range(40)]
VIDEO = Video.from_frames(FRAMES, fps=10, point_labels=[np.ones(3)] * 40)


def through(*steps, seed=0, video=VIDEO):
    pipeline, before = Pipeline([SpreadFrames(20), *steps]), video.points.copy()
    clip = pipeline.make_clip(video, 0, ['heat'], np.random.default_rng(seed), label=0)
    assert (video.points == before).all()
    if 'frames' in clip:
        assert list(map(len, clip.frames)) == list(map(len, clip.point_labels))
    return clip


def extra_points(clip):
    assert all((labels[3:] == -1).all() for labels in clip.point_labels)
    extra = np.concatenate([frame[3:] for frame in clip.frames])
    assert np.abs(extra[:, :3] - [0, 5, 0]).max() < 2.2 and set(extra[:, 3]) <= set(range(40))
    return extra[:, :3]


def test_a_fragment_is_no_action():
    clip = through(PartialAction(label=7, most=0.3, probability=1))
    assert clip['label'] == 7 and len(clip.frames) == 20 and 5 <= np.ptp(clip.frame_indices) <= 12
    assert [frame[0, 3] for frame in clip.frames] == clip.frame_indices.tolist()
    whole = through(PartialAction(label=7, probability=0))
    assert whole['label'] == 0 and np.ptp(whole.frame_indices) == 38


def test_frames_are_emptied_but_never_all():
    clips = [through(EmptyFrames(most=1, probability=1), seed=seed) for seed in range(60)]
    filled = [sum(len(frame) > 0 for frame in clip.frames) for clip in clips]
    assert min(filled) == 1 and max(filled) > 15


def test_a_reflector_stays_and_flickers_and_stray_points_scatter():
    echoes = extra_points(through(StaticClutter(reach=2, most=1, probability=1)))
    assert 2 < len(echoes) < 20 and echoes.std(axis=0).max() < 0.1
    strays = extra_points(through(StrayPoints(reach=2, rate=2, probability=1)))
    assert 25 < len(strays) < 55 and strays.std(axis=0).min() > 0.8


def test_an_empty_room_gets_clutter():
    steps = [EmptyFrames(1, 1), StaticClutter(1, probability=1), StrayPoints(1, probability=1)]
    clip = through(*steps, SamplePoints(8), video=VIDEO.keep_rows(np.arange(0)))
    assert np.isfinite(clip.points).all() and clip.points.any()


@pytest.mark.parametrize(
    ('kind', 'arguments'),
    [
        (PartialAction, {'label': 1, 'most': 2}),
        (EmptyFrames, {'probability': -1}),
        (StaticClutter, {'reach': 0}),
        (StaticClutter, {'reach': 1, 'most': 0}),
        (StrayPoints, {'reach': 1, 'rate': -1}),
    ],
)
def test_a_bad_setting_is_named(kind, arguments):
    with pytest.raises(FourdetError, match=list(arguments)[-1]):
        kind(**arguments)


def test_size_channels_count_each_frames_points_and_the_clips_seconds():
    frames = [np.ones((size, 4), np.float32) for size in (2, 0, 5)]
    clip = ClipData(frames=frames, timestamps=1e9 + np.array([0, 0.5, 1.5]), channels=['heat'])
    clip = AddSizeChannels()(clip)
    assert clip.channels == ('heat', 'point_count', 'seconds')
    assert [frame[:, 3:].tolist() for frame in clip.frames] == [
        [[1, 2, 1.5]] * 2,
        [],
        [[1, 5, 1.5]] * 5,
    ]
