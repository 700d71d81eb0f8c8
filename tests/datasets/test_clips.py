import numpy as np
import pytest

from fourdet.datasets import Recordings
from fourdet.datasets.clips import clip_seconds
from fourdet.transforms import PastFrames, SpreadFrames, WindowFrames


@pytest.mark.parametrize(
    ('sampler', 'seconds'),
    [(WindowFrames(5, stride=2), 0.4), (PastFrames(3), 0.1), (SpreadFrames(40), 1.95)],
)
def test_clip_seconds(tmp_path, sampler, seconds):
    np.save(tmp_path / 'take.npy', np.random.default_rng(0).normal(size=(40, 24, 3)))
    dataset = Recordings([sampler], 'all', tmp_path, task='pretraining', reader={'fps': 20})
    assert clip_seconds(dataset) == pytest.approx(seconds)
