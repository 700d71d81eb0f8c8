import numpy as np
import pytest

from fourdet.datasets import SeededIndex, SyntheticScenes
from fourdet.errors import FourdetError
from fourdet.transforms import ClipData, RandomShift, SelectChannels


def scenes(*steps):
    pipeline = [{'type': 'PastFrames', 'num_frames': 3}, *steps, {'type': 'PackClip'}]
    return SyntheticScenes(pipeline, groups=[0], shots=1)


SAMPLE = {'type': 'SamplePoints', 'num_points': 16}


def test_steps_that_read_and_return_plain_dicts_still_run():
    seen = {}

    def before_sampling(results):
        seen['before'] = set(results)
        return {**results, 'frames': [frame + 100 for frame in results['frames']], 'mine': 5}

    def after_sampling(results):
        assert isinstance(results, ClipData)
        seen['after'] = set(results)
        results['points'] = results['points'] + results.pop('mine')
        return results

    index = SeededIndex(4, (0,))
    changed = scenes(before_sampling, SAMPLE, after_sampling)[index]['points']
    np.testing.assert_allclose(changed, scenes(SAMPLE)[index]['points'] + 105, atol=1e-4)
    released = {'video', 'clip_index', 'label', 'rng', 'meta', 'frame_indices', 'timestamps'}
    assert seen['before'] >= {*released, 'frames', 'point_labels', 'view'}
    assert seen['after'] >= {*released, 'points', 'features', 'point_labels'}


def test_a_shipped_step_takes_a_plain_dict():
    results = {'points': np.zeros((1, 2, 3)), 'rng': np.random.default_rng(0)}
    assert RandomShift(1)(results)['points'].all()


def test_a_step_out_of_order_says_what_it_needs():
    with pytest.raises(FourdetError, match='SamplePoints'):
        scenes({'type': 'RandomScale'}, SAMPLE)[0]


def test_fields_stay_aligned():
    rows = np.arange(12).reshape(3, 4)
    clip = ClipData(points=rows[..., None].repeat(3, 2), point_labels=rows, timestamps=rows[:, 0])
    clip.take_frames(np.array([2, 0]))
    clip.take_points(np.array([[3, 1], [0, 0]]))
    assert clip.points[..., 0].tolist() == clip['point_labels'].tolist() == [[11, 9], [0, 0]]
    assert clip.timestamps.tolist() == [8, 0]


def test_channels_go_by_name():
    features = np.broadcast_to([1.0, 2.0], (1, 1, 2))
    clip = ClipData(points=np.zeros((1, 1, 3)), features=features, channels=('a', 'b'))
    assert SelectChannels(['b', 'new', 'a'])(clip)['features'].tolist() == [[[2, 0, 1]]]
    assert clip.channel('a').item() == 1
    with pytest.raises(FourdetError, match="'c'"):
        clip.channel('c')
    assert 'features' not in SelectChannels([])(clip)
