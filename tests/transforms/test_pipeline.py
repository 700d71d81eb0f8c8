import numpy as np
import pytest

from fourdet import transforms
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.transforms import FeatureScaling, FrameSampler, Pipeline, Step, register_step
from fourdet.transforms.step import STEPS

FRAMES = {'type': 'SpreadFrames', 'num_frames': 4}
POINTS = {'type': 'SamplePoints', 'num_points': 16}
PACK = {'type': 'PackClip'}
CROP = {'type': 'CropAroundMedian', 'radius': 2.0}
SUBJECT = {'type': 'NormalizeSubject'}
SCALING = {'type': 'NormalizeFeatures', 'center': [0], 'scale': [2], 'relative': [0], 'limit': 4}

NOTHING_DECLARED = {
    'num_frames': 4,
    'num_points': 16,
    'is_tiled': False,
    'needs_center': False,
    'centers_points': False,
    'drops_far_points': False,
    'unit': None,
    'ignores_unit': False,
    'normalizes_subject': False,
    'length_arguments': {},
    'feature_scalings': [],
    'selects_channels': False,
    'after_sampling': 2,
    'before_normalizing': 2,
}
CENTERED = {'centers_points': True}
CROPPED = {
    **CENTERED,
    'drops_far_points': True,
    'length_arguments': {1: ('radius',)},
    'after_sampling': 3,
    'before_normalizing': 3,
}
CASES = [
    ([POINTS], {}),
    (
        [{'type': 'SampleTile', 'num_points': 8, 'map_back': True}],
        {'num_points': 8, 'is_tiled': True},
    ),
    ([{'type': 'SampleTile', 'num_points': 16, 'at_random': True}], {}),
    (
        [{'type': 'CropHalf'}, POINTS],
        {'needs_center': True, 'after_sampling': 3, 'before_normalizing': 3},
    ),
    (
        [POINTS, {'type': 'NormalizePoints', 'unit': 300}],
        {**CENTERED, 'unit': 300, 'length_arguments': {2: ('unit',)}},
    ),
    (
        [POINTS, {'type': 'NormalizePoints', 'unit': [1, 2, 'std'], 'center': False}],
        {'unit': (1, 2, 'std')},
    ),
    ([POINTS, {'type': 'NormalizePoints'}], {**CENTERED, 'ignores_unit': True}),
    ([POINTS, SUBJECT], {**CENTERED, 'ignores_unit': True, 'normalizes_subject': True}),
    ([CROP, POINTS, SUBJECT], CROPPED),
    (
        [{'type': 'VoxelSample', 'size': 0.1}, POINTS],
        {'length_arguments': {1: ('size',)}, 'after_sampling': 3, 'before_normalizing': 3},
    ),
    (
        [POINTS, SCALING],
        {'feature_scalings': [FeatureScaling((0,), (2,), (0,), 4)], 'before_normalizing': 3},
    ),
    (
        [POINTS, {'type': 'SelectChannels', 'names': []}],
        {'selects_channels': True, 'before_normalizing': 3},
    ),
]


@pytest.fixture(autouse=True)
def restore_the_table():
    before = set(STEPS)
    yield
    for name in [name for name in STEPS.keys() - before if name.startswith('My')]:
        del STEPS[name]


def subclassed(config):
    name = f'My{config["type"]}'
    register_step(type(name, (getattr(transforms, config['type']),), {}))
    return {**config, 'type': name}


def answers(pipeline):
    return {name: getattr(pipeline, name) for name in NOTHING_DECLARED}


@pytest.mark.parametrize('variant', [dict, subclassed])
@pytest.mark.parametrize(('steps', 'expected'), CASES)
def test_shipped_steps_and_their_subclasses_are_described_alike(steps, expected, variant):
    pipeline = Pipeline.describe([*map(variant, [FRAMES, *steps]), PACK])
    assert answers(pipeline) == NOTHING_DECLARED | expected


@pytest.mark.parametrize('variant', [dict, subclassed])
def test_channels_follow_the_steps(variant):
    steps = [
        {'type': 'AddSizeChannels'},
        POINTS,
        {'type': 'SelectChannels', 'names': ['seconds', 'doppler']},
        {'type': 'AddScanFeatures'},
    ]
    pipeline = Pipeline.describe(map(variant, steps))
    assert pipeline.channels(['doppler'], stop=2) == ['doppler', 'point_count', 'seconds']
    assert pipeline.channels(['doppler']) == [
        'seconds',
        'doppler',
        'height',
        'range',
        'above_ground',
    ]


def test_own_steps_that_declare_the_same_are_described_like_shipped_ones():
    class FirstFour(FrameSampler):
        span = 4

        def count_clips(self, length):
            return 1

        def choose(self, length, clip_index, rng):
            return np.arange(4)

    class StandardSize(Step):
        centers_points, divides_by = True, 'subject'

        def apply(self, clip):
            clip.points = (clip.points - clip.points.mean(axis=(0, 1))) / clip.points.std()

    own = Pipeline.describe([FirstFour(), POINTS, {'type': StandardSize}, PACK])
    assert answers(own) == answers(Pipeline.describe([FRAMES, POINTS, SUBJECT, PACK]))


def test_steps_that_cannot_be_built_keep_their_index_and_their_class_attributes(tmp_path):
    @register_step
    class MyCalibration(Step):
        added_channels = ('gain',)

        def __init__(self, path):
            self.gains = np.load(path)

        def apply(self, clip):
            clip.features = self.gains

    missing = {'type': 'MyCalibration', 'path': tmp_path / 'missing.npy'}
    pipeline = Pipeline.describe([{'type': 'NotImported'}, POINTS, missing, SUBJECT, PACK])
    assert pipeline.num_frames is None
    assert pipeline.before_normalizing == 3
    assert pipeline.channels([]) == ['gain']
    assert Pipeline.describe(None).channels(['doppler']) == ['doppler']


def test_a_stored_pipeline_gives_arrays_and_maps_labels_back():
    frames = list(np.random.default_rng(0).normal(size=(6, 30, 3)))
    video = Video.from_frames(frames, fps=10)
    pipeline = Pipeline.from_configs([FRAMES, POINTS, PACK])
    clip = pipeline.make_clip(video, 0, (), np.random.default_rng(0))
    assert isinstance(clip.points, np.ndarray) and clip.points.shape == (4, 16, 3)
    assert Pipeline.from_configs([FRAMES, {'type': 'SampleTile', 'num_points': 8}]).is_tiled


@pytest.mark.parametrize(
    ('steps', 'error', 'named'),
    [
        ([FRAMES, {'type': 'NotImported'}], ValueError, 'NotImported'),
        ([FRAMES, {**POINTS, 'typo': 1}], ValueError, 'typo'),
        ([POINTS], FourdetError, 'WindowFrames'),
        ([], FourdetError, 'WindowFrames'),
    ],
)
def test_a_stored_pipeline_that_cannot_run_is_refused(steps, error, named):
    with pytest.raises(error, match=named):
        Pipeline.from_configs(steps)
