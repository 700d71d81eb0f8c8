"""`people` accepts any unit and origin, but needs the right axes. The data is synthetic."""

import dataclasses

import numpy as np
import pytest

from fourdet.apis import Inferencer
from fourdet.checks.profile import DataProfile, shapes_of
from fourdet.cli import main
from fourdet.datasets import SimulatedPeople
from fourdet.engine.hooks.checkpoint_format import profile_of
from fourdet.io import Video
from fourdet.simulation import Camera, Take, invent_action
from fourdet.transforms import SpreadFrames
from tests.simulated import CONVENTIONS


@pytest.fixture(scope='module')
def people():
    return Inferencer('people')


@pytest.fixture(scope='module')
def frames():
    """A person seen from the front, with many more points than the encoder was trained on."""
    rng = np.random.default_rng(0)
    take = dataclasses.replace(Take.draw(invent_action(rng), rng), camera=Camera(pixel=0.01))
    return list(take.record(np.arange(12)).video)


@pytest.mark.parametrize(('factor', 'shift'), [(1000, 0), (3.28, 0), (0.2, 0), (1, [4, -1, -9])])
def test_the_feature_is_the_same_in_any_unit_and_place(people, frames, factor, shift):
    plain, changed = people.embed([frames, [factor * frame + shift for frame in frames]])
    assert not {'warnings', 'refused', 'scale'} & {*plain, *changed}
    np.testing.assert_allclose(changed['feature'], plain['feature'], atol=2e-3)


def test_the_same_stray_points_are_left_out_in_any_unit(people, frames):
    strayed = [np.vstack([frame, [30, 0, 3]]) for frame in frames]
    with pytest.warns(UserWarning, match=r'\b12 .*--bounds'):
        rows = people.embed([strayed, [1000 * frame for frame in strayed]])
    assert all('--bounds' in row['warnings'][0] for row in rows)


@pytest.mark.parametrize('convention', CONVENTIONS)
def test_other_axes_are_refused_until_they_are_named(frames, convention, tmp_path, capsys):
    matrix, axes = CONVENTIONS[convention]
    np.save(
        path := tmp_path / 'take.npy', np.stack([frame[::4][:999] for frame in frames]) @ matrix.T
    )
    command = ['embed', 'people', str(path), f'--out={tmp_path}/features.npz']
    assert main(command) == 1 and f'{",".join(axes)} ' in capsys.readouterr().err
    assert main([*command, f'--axes={",".join(axes)}']) == 0


def test_training_on_simulated_people_gives_a_profile_that_tells_the_axes(frames):
    tested = {'pipeline': [{'type': 'NormalizeSubject'}]}
    profile = DataProfile.from_stored(profile_of(SimulatedPeople([SpreadFrames(1)]), tested), 0)
    matrix, _ = CONVENTIONS['ros']
    upright, turned = (
        shapes_of(Video.from_frames([frame @ turn.T - 9 for frame in frames], fps=15))
        for turn in (np.eye(3), matrix)
    )
    assert profile.orientation.correction(upright) is None
    assert profile.orientation.correction(turned) is not None
