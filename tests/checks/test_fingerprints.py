"""Fingerprints of synthetic videos."""

import numpy as np
import pytest

from fourdet.checks import learned
from fourdet.checks.fingerprints import copies, fingerprints, overlap
from fourdet.checks.learned import LABELS, Source, sample_prints


def take(seed, frames=20, points=30, noise=0.2):
    """The same motion of the same body, with the seed's own noise."""
    body = np.random.RandomState(0).normal(0, 0.2, (points, 3))
    path = np.linspace(0, 1, frames)[:, None, None] * [1, 0, 0]
    return np.float32(
        body + path + np.random.RandomState(seed).normal(2, noise, (frames, points, 3))
    )


@pytest.mark.parametrize(
    'change',
    [
        lambda video: video.round(3),
        lambda video: (video * 1000).round() - 500,
        lambda video: video[:, ::-1],
        lambda video: video[5:9],
        lambda video: np.dstack([video, video[..., :1]]),
        lambda video: np.concatenate([take(2), video]),
    ],
    ids=['rounded', 'millimetres', 'other row order', 'piece', 'more channels', 'joined'],
)
def test_a_copy_is_recognised(change):
    assert overlap(fingerprints(change(take(1))), fingerprints(take(1)))


def test_other_takes_and_neighbouring_pieces_are_no_copies():
    videos = {str(seed): take(seed, points=300, noise=0.01) for seed in range(20)}
    videos |= {'first': take(30)[:10], 'second': take(30)[10:]}
    assert not list(copies({name: fingerprints(video) for name, video in videos.items()}))


def test_still_and_empty_videos():
    still, other = (take(seed)[:1].repeat(5, axis=0) for seed in (1, 2))
    assert overlap(fingerprints(still.copy()), fingerprints(still, most=2))
    assert not overlap(fingerprints(other), fingerprints(still))
    assert not fingerprints(still[:, :0])


def test_a_large_dataset_keeps_a_sample_of_each_video(monkeypatch):
    monkeypatch.setattr(learned, '_BUDGET', 100)
    videos = [take(seed) for seed in range(20)]
    stored = sample_prints(videos, len(videos))
    assert len(stored) <= 100 and all(overlap(fingerprints(video), stored) for video in videos)


def test_fingerprints_that_a_release_stored_still_match():
    stored = {'dataset': 'Recordings', 'use': LABELS, 'prints': '2fOF/xNhiXgF/khoLZRIoomcfQKq94PE'}
    source = Source.from_stored(stored)
    assert overlap(fingerprints(take(1)), source.prints)
    assert Source.from_stored(source.to_stored()) == source
