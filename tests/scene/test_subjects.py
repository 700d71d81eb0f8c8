import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.scene import Dropped, SceneSettings, find_subjects
from tests.scene import figures
from tests.scene.figures import CAMERA, FLOOR, FPS, agreement, clouds, film, walking, waving

NOTHING = np.full(len(figures.RAYS), np.inf)


def find(images, **options):
    return find_subjects(images, fps=FPS, intrinsics=CAMERA, **options)


def test_keeps_the_whole_of_a_figure_that_moves_one_arm():
    images, truths = film(waving())
    scene = find(images)
    (subject,) = scene.subjects
    assert (subject.track, subject.first_frame, subject.last_frame) == (0, 0, 11)
    assert min(agreement(subject, truths)) > 0.98
    assert subject.box[:, 1] == pytest.approx([-0.7, FLOOR], abs=0.1)
    assert subject.box[:, 0] == pytest.approx([-0.31, 0.85], abs=0.1)
    assert sum(scene.dropped.values()).tolist() == [images[0].size - len(x) for x in subject.rows]
    assert scene.dropped[Dropped.PLANE].min() > images[0].size / 2
    assert scene.dropped[Dropped.FLYING].mean() == pytest.approx(images[0].size / 100, rel=0.3)


@pytest.mark.parametrize(
    ('unit', 'angles', 'sensor'),
    [
        (1000, (90, 0, 0), (0, 0, 0)),
        (0.01, (20, 130, -75), (0, 0, 0)),
        (1, (0, 0, 0), (4e5, 6e6, 2)),
    ],
)
def test_unordered_clouds_in_any_unit_and_pose(unit, angles, sensor):
    images, truths = film(waving())
    order = np.random.default_rng(0).permutation(images[0].size)
    turn = Rotation.from_euler('xyz', angles, degrees=True)
    frames = [unit * turn.apply(cloud[order]) + sensor for cloud in clouds(images)]
    (subject,) = find_subjects(frames, SceneSettings(sensor=sensor), fps=FPS).subjects
    assert min(agreement(subject, [truth[order] for truth in truths])) > 0.98


def test_a_figure_that_is_cut_out_stays_whole():
    images, truths = film(waving(), behind=NOTHING)
    (subject,) = find(images).subjects
    assert min(agreement(subject, truths)) > 0.99


def test_an_empty_room_has_no_subject_even_where_the_sensor_loses_a_patch():
    images, _ = film(count=8)
    for image in images[::2]:
        image[60:75, 45:60] = 0
    images[3][:] = 0
    assert find(images).subjects == []


@pytest.mark.parametrize(
    'frames',
    [
        [],
        [np.empty((0, 3))] * 3,
        [np.full((50, 3), np.nan)] * 3,
        [np.ones((50, 3))] * 3,
        [np.ones((2, 3)), []],
        [np.arange(300).reshape(100, 3)] * 2,
        list(np.random.default_rng(0).random((5, 300, 3))),
        list(np.random.default_rng(0).random((5, 3000, 3)) * (1, 1, 0)),
    ],
)
@pytest.mark.filterwarnings('ignore:.*--scene')
def test_frames_without_a_scene_have_no_subject(frames):
    scene = find_subjects(frames, fps=FPS)
    assert scene.subjects == []
    assert sum(scene.dropped.values()).tolist() == list(map(len, frames))


def test_invalid_points_are_counted_and_shift_no_rows():
    images, truths = film(waving())
    frames = clouds(images)
    for frame in frames:
        frame[:4] = [(np.nan, 0, 1), (0, np.inf, 1), (0, 0, 0), (3e38, 0, 1)]
    scene = find_subjects(frames, fps=FPS)
    assert set(scene.dropped[Dropped.INVALID]) == {4}
    assert min(agreement(scene.subjects[0], truths)) > 0.98


def test_a_table_that_the_figure_leans_on_is_cut_off():
    table = (-1.0, 0.2, 2.3), (-0.2, 0.5, 2.8)
    images, truths = film(waving(), behind=figures.room(table))
    (subject,) = find(images).subjects
    assert min(agreement(subject, truths)) > 0.9


def test_two_figures_side_by_side():
    images, truths = film(waving(x=-1.0), waving(x=0.3))
    subjects = sorted(find(images).subjects, key=lambda subject: subject.box[0, 0])
    assert len(subjects) == 2
    assert min(min(agreement(x, truths, person)) for person, x in enumerate(subjects)) > 0.97


@pytest.mark.parametrize('apart', [0.7, 0.3])
def test_figures_that_cross_keep_their_tracks(apart):
    images, truths = film(walking(-1, 1, 24, z=2.3), walking(1, -1, 24, z=2.3 + apart))
    subjects = find(images).subjects
    assert len(subjects) == 2
    people = [np.bincount(truths[0][subject.rows[0]] + 2).argmax() - 2 for subject in subjects]
    assert sorted(people) == [0, 1]
    assert (
        min(min(agreement(x, truths, person)) for x, person in zip(subjects, people, strict=True))
        > 0.9
    )


@pytest.mark.parametrize(('max_gap', 'tracks'), [(1.5, 1), (0.15, 2)])
def test_a_figure_keeps_its_track_behind_a_pillar(max_gap, tracks):
    pillar = (-0.35, -1.6, 1.8), (0.35, FLOOR, 2.0)
    images, truths = film(walking(-1.3, 1.3, 26), behind=figures.room(pillar))
    subjects = find(images, settings=SceneSettings(max_gap=max_gap)).subjects
    assert len(subjects) == tracks
    if tracks == 1:
        assert min(agreement(subjects[0], truths)) > 0.95
        assert min(map(len, subjects[0].rows)) == 0


def test_figures_that_start_together_get_a_track_each_when_they_part():
    images, truths = film(walking(-0.2, -1.2, 20), walking(0.2, 1.2, 20))
    subjects = find(images).subjects
    assert [subject.last_frame for subject in subjects] == [19, 19]
    assert {np.median(truths[-1][subject.rows[-1]]) for subject in subjects} == {0, 1}


def test_a_figure_that_comes_and_goes_has_its_own_span():
    images, _ = film([NOTHING] * 4 + waving(8) + [NOTHING] * 3)
    (subject,) = find(images).subjects
    assert (subject.first_frame, subject.last_frame, len(subject.rows)) == (4, 11, 8)


def test_a_glimpse_is_no_subject():
    images, _ = film([NOTHING] * 4 + waving(2) + [NOTHING] * 4)
    assert find(images).subjects == []
    assert len(find(images, settings=SceneSettings(min_seconds=0.1)).subjects) == 1


def test_an_empty_scene_finds_a_figure_that_never_moves():
    images, truths = film([figures.figure()] * 5)
    empty_scene, _ = film(count=3, seed=1)
    assert find(images).subjects == []
    (subject,) = find(images, empty_scene=empty_scene).subjects
    assert min(agreement(subject, truths)) > 0.98
    assert find(film(count=5)[0], empty_scene=empty_scene[:1]).subjects == []


def test_channels_and_labels_follow_a_subject():
    images, truths = film([NOTHING] * 2 + waving(8))
    frames = [
        np.column_stack([xyz, truth]) for xyz, truth in zip(clouds(images), truths, strict=True)
    ]
    video = Video.from_frames(frames, fps=FPS, point_labels=truths, frame_labels=np.arange(10))
    (subject,) = find_subjects(video).subjects
    cut = subject.cut(video)
    assert cut.frame_labels.tolist() == list(range(2, 10))
    assert np.array_equal(cut[1], video[3][subject.rows[1]])
    assert np.array_equal(cut.points[:, 3], cut.point_labels)
    assert (cut.point_labels == 0).mean() > 0.98


def test_settings_survive_json():
    settings = SceneSettings(cell_size=np.float32(0.5), sensor=np.arange(3), min_cells=np.int64(9))
    stored = json.loads(json.dumps(dataclasses.asdict(settings)))
    assert SceneSettings.from_settings(stored) == settings


@pytest.mark.parametrize(
    'settings',
    [{'cell': 1}, {'cell_size': 0}, {'max_gap': '1'}, {'memory': np.nan}, {'sensor': (1, 2)}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(FourdetError, match=next(iter(settings))):
        SceneSettings.from_settings(settings)


@pytest.mark.parametrize(
    ('frame', 'options', 'message'),
    [
        (np.ones((9, 3)), {}, 'fps'),
        (np.ones((9, 3)), {'fps': 0}, r'fps.*\b0\b'),
        (np.ones((9, 3)), {'timestamps': [0]}, r'timestamp.*\b2\b'),
        (np.ones((9, 3)), {'timestamps': [1, 0]}, r'timestamp.*0\.0.*1\.0'),
        (np.ones((9, 2)), {'fps': 1}, r'\[n, 3 \+ F\]'),
        (np.full((9, 3), 'a'), {'fps': 1}, '<U1'),
        (np.ones((9, 9, 3)), {'fps': 1, 'intrinsics': CAMERA}, r'\[H, W\]'),
        (np.ones((9, 9)), {'fps': 1, 'intrinsics': (0, 1, 1, 1)}, 'intrinsics'),
        (np.ones((9, 3)), {'fps': 1, 'empty_scene': [np.zeros((9, 3))]}, 'empty.scene'),
    ],
)
def test_bad_input_is_explained(frame, options, message):
    with pytest.raises(FourdetError, match=message):
        find_subjects([frame] * 2, **options)


def test_needs_no_torch():
    code = (
        'import sys, fourdet.scene; sys.exit(bool({"torch", "mmengine", "numba"} & {*sys.modules}))'
    )
    assert subprocess.run([sys.executable, '-c', code]).returncode == 0
