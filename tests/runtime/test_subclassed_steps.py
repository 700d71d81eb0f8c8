"""A model whose steps are registered subclasses of shipped ones is treated like the original."""

import warnings

import numpy as np
import pytest
import torch

from fourdet.checkpoint import read_contents
from fourdet.runtime import Inferencer
from fourdet.scaffold.encoder import Encoder
from fourdet.transforms.step import STEPS
from tests.runtime import robot
from tests.runtime.models import frames_of, make_model
from tests.runtime.test_screening import with_profile


def with_subclasses(checkpoint, path, monkeypatch):
    stored = read_contents(checkpoint)
    for step in stored['meta']['test_pipeline'][:-1]:
        name = f'My{step["type"]}'
        monkeypatch.setitem(STEPS, name, type(name, (STEPS[step['type']],), {}))
        step['type'] = name
    torch.save(stored, path)
    return path


def outcome(checkpoint, frames):
    """The embedding's row, with its warnings and refusals."""
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        (row,) = Inferencer(checkpoint).embed(frames)
    return row


@pytest.mark.parametrize(
    ('factor', 'shift', 'notes'), [(1, 0, set()), (1, 50, set()), (37, 0, {'refused'})]
)
def test_inputs_are_screened_alike(tmp_path, monkeypatch, factor, shift, notes):
    """The pipeline centres the points, so any place will do. It has a fixed unit."""
    parent = with_profile(make_model('classification', tmp_path))
    child = with_subclasses(parent, tmp_path / 'child.pth', monkeypatch)
    frames = [frame * [factor, factor, factor, 1] + [shift, 0, 0, 0] for frame in frames_of(0)]
    row = outcome(child, frames)
    assert row.keys() & {'warnings', 'refused'} == notes
    assert robot.difference(row, outcome(parent, frames)) == 0


@pytest.mark.parametrize('name', ['people', 'radar'])
def test_shipped_models_answer_alike(tmp_path, monkeypatch, name):
    child = with_subclasses(name, tmp_path / 'child.pth', monkeypatch)
    columns = 3 + len(Inferencer(name).spec.reader.channels)
    frames = np.random.default_rng(0).normal(size=(12, 40, columns))
    frames[5, 0, :3] = 1000  # A stray point, which a radar's pipeline drops without a warning.
    assert robot.difference(outcome(child, frames), outcome(name, frames)) == 0


def test_init_sees_that_an_encoder_takes_any_unit(tmp_path, monkeypatch):
    child = Encoder.read(str(with_subclasses('people', tmp_path / 'child.pth', monkeypatch)))
    parent = Encoder.read('people')
    assert child.takes_any_unit and child.orientation is not None
    assert (child.frames, len(child.sampling)) == (parent.frames, len(parent.sampling))
