"""The datasets that the simulator makes, and how the sampler deals out its families."""

import numpy as np
import pytest
import torch

from fourdet import simulation
from fourdet.datasets import (
    ClassBalancedDataset,
    ConcatDataset,
    RepeatDataset,
    SeededIndex,
    SimulatedActions,
    SimulatedPeople,
    SyntheticFigures,
    simulated,
)
from fourdet.engine import SeededSampler
from fourdet.errors import FourdetError
from fourdet.simulation import JOINTS
from fourdet.transforms import PackClip, SamplePoints, SpreadFrames, TemporalStride

PIPELINE = [SpreadFrames(4), SamplePoints(32), PackClip()]
PEOPLE = SimulatedPeople(PIPELINE, num_clips=8)


def epoch_of(monkeypatch, epoch=0, rank=0, ranks=1):
    """Each batch's actions, and each clip's points, for 4 steps of 8 clips."""
    monkeypatch.setattr('fourdet.engine.sampler.get_dist_info', lambda: (rank, ranks))
    sampler = SeededSampler(PEOPLE, seed=0, clips_per_step=8, steps_per_epoch=4)
    sampler.set_epoch(epoch)
    clips = [PEOPLE[index] for index in sampler]
    actions = np.reshape([clip['data_samples'].action for clip in clips], (4, -1))
    return actions, [clip['points'].numpy().tobytes() for clip in clips]


def test_a_clip_depends_on_its_seed_alone():
    first, _, again = (PEOPLE[SeededIndex(1, (seed,))] for seed in (5, 6, 5))
    assert torch.equal(first['points'], again['points']) and PEOPLE.metainfo['synthetic']
    assert first['data_samples'].gt_joints.shape == (4, len(JOINTS), 3)


def test_joints_follow_the_frames_that_a_step_keeps():
    strided = SimulatedPeople([PIPELINE[0], TemporalStride(2), *PIPELINE[1:]])
    assert torch.equal(*(d[0]['data_samples'].gt_joints[0] for d in (strided, PEOPLE)))
    assert len(strided[0]['data_samples'].gt_joints) == 2


def test_ranks_get_whole_families_and_together_one_ranks_clips(monkeypatch):
    whole, clips = epoch_of(monkeypatch)
    (first, first_clips), (second, second_clips) = (epoch_of(monkeypatch, 0, r, 2) for r in (0, 1))
    assert len(set(clips)) == 32 and sorted(first_clips + second_clips) == sorted(clips)
    assert np.array_equal(np.hstack([first, second]), whole)
    for batch in (*first, *second):
        assert np.unique(batch, return_counts=True)[1].tolist() == [2, 2]


def test_every_epoch_has_new_actions(monkeypatch):
    first, second = (epoch_of(monkeypatch, epoch)[0] for epoch in (0, 1))
    assert len(np.unique([first, second])) == 32


@pytest.mark.parametrize(('clips', 'batches'), [(6, 1), (12, 2)])
def test_a_batch_that_would_split_a_family_is_refused(clips, batches):
    with pytest.raises(FourdetError, match=r'batch_size.*\b4\b'):
        SeededSampler(PEOPLE, 0, clips, steps_per_epoch=1, batches_per_step=batches)


@pytest.mark.parametrize(
    'wrap',
    [
        lambda: RepeatDataset(PEOPLE, 2),
        lambda: ClassBalancedDataset(PEOPLE, 0.1),
        lambda: ConcatDataset([SyntheticFigures(PIPELINE, lazy_init=True), PEOPLE]),
    ],
)
def test_wrappers_refuse_to_split_families(wrap):
    with pytest.raises(FourdetError, match='SimulatedPeople'):
        wrap()


@pytest.mark.parametrize(
    ('kind', 'key', 'value'),
    [
        (SimulatedPeople, 'num_clips', 3),
        (SimulatedPeople, 'performances', 0),
        (SimulatedPeople, 'pixel', 30),
        (SimulatedActions, 'takes', 0),
        (SimulatedActions, 'seed', -1),
    ],
)
def test_bad_arguments_are_named(kind, key, value):
    with pytest.raises(FourdetError, match=key):
        kind(PIPELINE, **{key: value})


def test_sample_videos_are_whole_and_the_same_each_time():
    first, again = (list(PEOPLE.sample_videos(2)) for _ in range(2))
    assert len(first) == 2 and all(len(video) > 4 for video in first)
    assert all(np.array_equal(a.points, b.points) for a, b in zip(first, again, strict=True))


def actions_of(split='train', **options):
    return SimulatedActions(PIPELINE, split, **{'actions': 2, 'takes': 1, **options})


def test_labelled_splits_share_no_person():
    train, test, both = (actions_of(split, lazy_init=True) for split in ('train', 'test', 'all'))
    assert train.videos + test.videos == both.videos and both.metainfo['synthetic']
    assert not {v.group for v in train.videos} & {v.group for v in test.videos}
    assert len({(v.group, v.label) for v in both.videos}) == 10 * 2


def test_a_person_keeps_a_body_and_a_class_its_action(monkeypatch):
    dataset, bodies, actions = actions_of(groups=[1, 2], lazy_init=True), [], []
    perform, take = simulation.perform, simulation.Take
    monkeypatch.setattr(simulated, 'perform', lambda a, rng: actions.append(a) or perform(a, rng))
    monkeypatch.setattr(simulated, 'Take', lambda *a, **k: bodies.append(a[1]) or take(*a, **k))
    for info in dataset.videos:
        assert 1 < np.median(dataset.read_video(info)[0][:, 2]) < 6  # Metres from the camera.
    heights, keys = [body.height for body in bodies], [action.keys.tolist() for action in actions]
    assert heights[0] == heights[1] != heights[2] == heights[3]
    assert keys[0] == keys[2] != keys[1] == keys[3]


def test_a_labelled_video_depends_on_the_seed_and_not_on_the_counts():
    def first_frame(**options):
        dataset = actions_of(lazy_init=True, **options)
        return dataset.read_video(dataset.videos[0])[0]

    assert np.array_equal(first_frame(), first_frame(actions=5, takes=3))
    assert not np.array_equal(first_frame(), first_frame(seed=1))


@pytest.mark.parametrize('kind', [SimulatedActions, SyntheticFigures])
def test_the_cache_follows_the_simulators_code(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(simulation, '__file__', str(tmp_path / '__init__.py'))
    dataset, settings = kind(PIPELINE, lazy_init=True), []
    for code in ('a = 1', 'a = 1', 'a = 2'):
        (tmp_path / 'camera.py').write_text(code)
        simulated.code_checksums.cache_clear()
        settings.append(dataset.reader_settings())
    simulated.code_checksums.cache_clear()
    assert settings[0] == settings[1] != settings[2]


def test_figures_stand_in_metres_and_circle_their_arms_as_named():
    figures = SyntheticFigures(PIPELINE, groups=[1], keep_labels=range(4), lazy_init=True)
    for info in figures.videos:
        points, name = np.stack(list(figures.read_video(info))), figures.classes[info.label]
        assert points.shape[1:] == (400, 3) and 1.3 < np.ptp(points[0, :, 1]) < 2.7
        # The circling arm moves the centroid round with it.
        x, y = (points.mean(axis=1) - points.mean(axis=(0, 1)))[:, :2].T
        assert ((x[:-3] * y[3:] - y[:-3] * x[3:]).sum() > 0) == name.endswith('anticlockwise')
