"""The pictures of plain arrays."""

from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageColor

from fourdet.errors import FourdetError
from fourdet.registry import DATASETS
from fourdet.visualization import plot_clip, plot_confusion, plot_timeline, plot_tsne
from fourdet.visualization.canvas import class_color
from fourdet.visualization.curves import plot_robustness, plot_trade_off
from fourdet.visualization.drawing import guess_vertical

NAMES = ['</script><b>', '$x^$', '_leading', 'café', '007']
ROBUSTNESS = [{'corruption': '$x^$', 'strength': n, 'unit': 'share', 'top1': 90} for n in (0, 1)]
FIVE = np.arange(5)
CLOUD = np.random.default_rng(0).normal(size=(400, 3))


def pixels_of(path, label):
    """The ``[n, 2]`` rows and columns that have a class's colour, above the legend."""
    pixels = np.asarray(Image.open(path).convert('RGB'))[:-45]
    return np.argwhere((pixels == ImageColor.getrgb(class_color(label))).all(axis=2))


@pytest.mark.parametrize(
    'draw',
    [
        lambda path, **names: plot_clip([CLOUD[:5]], path, labels=[FIVE], **names),
        lambda path, **names: plot_timeline(FIVE, path, truth=FIVE[::-1], **names),
        lambda path, **names: plot_confusion(np.eye(5, dtype=int), path, **names),
        lambda path, **names: plot_tsne(CLOUD[:5], path, labels=FIVE, **names),
    ],
    ids=['clip', 'timeline', 'confusion', 'tsne'],
)
def test_names_stay_text(draw, tmp_path):
    with matplotlib.rc_context({'svg.fonttype': 'none'}):
        draw(tmp_path / 'new/a.svg', classes=NAMES, title='$a$ title')
    texts = {node.text for node in ElementTree.parse(tmp_path / 'new/a.svg').iter()}
    assert {*NAMES, '$a$ title'} <= texts


@pytest.mark.parametrize('vertical', [f'{a}-{way}' for a in 'xyz' for way in ('up', 'down')])
def test_the_vertical_stands_up(vertical, tmp_path):
    top = np.eye(3)['xyz'.index(vertical[0])] * (1 if vertical.endswith('up') else -1)
    plot_clip([[0 * top, top]], tmp_path / 'a.png', labels=[[0, 1]], vertical=vertical)
    low, high = (pixels_of(tmp_path / 'a.png', label).mean(axis=0) for label in (0, 1))
    assert high[0] < low[0] - 200 and high[1] == pytest.approx(low[1], abs=2)


def test_the_vertical_is_guessed():
    ground = CLOUD * [20, 20, 0.1] - [0, 0, 1.7]
    assert guess_vertical([CLOUD * [300, 500, 100] + [0, 0, 2500]]) == 'y-down'
    assert guess_vertical([ground]) == guess_vertical([ground + [4e5, 5e6, 90]]) == 'z-up'
    assert guess_vertical([CLOUD * [2, 6, 1]]) == 'z-up'
    assert guess_vertical([np.zeros((0, 3)), CLOUD[:9] * 0.2 + [0, 1.2, 0]]) == 'z-up'
    # Figures are slow to render, and every seventh video still has each action and each actor.
    for name, step in (('SyntheticFigures', 7), ('SyntheticScenes', 1)):
        pipeline = [{'type': 'SpreadFrames', 'num_frames': 2}]
        dataset = DATASETS.build({'type': name, 'pipeline': pipeline, 'lazy_init': True})
        videos = map(dataset.read_video, dataset.videos[::step])
        assert {guess_vertical([video[0]]) for video in videos} == {'y-up'}


def test_unit_place_and_a_far_stray_change_nothing(tmp_path):
    spans = []
    for points in (CLOUD, CLOUD / 1000 + [4e5, 5e6, 0], np.r_[CLOUD, [[1e6, 0, 0]]]):
        labels = [np.zeros(len(points), int)]
        plot_clip([points], tmp_path / 'a.png', labels=labels, vertical='z-up')
        spans.append(np.ptp(pixels_of(tmp_path / 'a.png', 0), axis=0))
    assert spans[0].min() > 300 and spans[1] == pytest.approx(spans[0], abs=1)
    assert spans[2] == pytest.approx(spans[0], rel=0.2)


def test_gif_has_every_frame_be_it_empty_or_not_finite(tmp_path):
    frames = [CLOUD[:1], CLOUD[:0], np.full((3, 4), np.nan), CLOUD[:1]]
    plot_clip(frames, tmp_path / 'a.GIF', labels=[[2], [], [0, 0, 0], [2]], fps=5)
    with Image.open(tmp_path / 'a.GIF') as gif:
        assert (gif.n_frames, gif.info['duration']) == (4, 200)
        coloured = []
        for frame in range(4):
            gif.seek(frame)
            coloured.append(np.ptp(np.asarray(gif.convert('RGB'))[:-45], axis=2).max() > 50)
    assert coloured == [True, False, False, True]


def test_timeline_bars_are_as_long_as_their_actions(tmp_path):
    plot_timeline([0] * 30 + [1] * 10, tmp_path / 'a.png', truth=[2] * 40)
    first, second, truth = (pixels_of(tmp_path / 'a.png', label) for label in range(3))
    assert len(first) / len(second) == pytest.approx(3, rel=0.03)
    assert first[:, 1].max() < second[:, 1].min() and truth[:, 0].max() < first[:, 0].min()


@pytest.mark.parametrize(
    ('draw', 'message'),
    [
        (lambda: plot_clip([CLOUD], 'a.jpg'), 'a.jpg.*png'),
        (lambda: plot_clip([CLOUD], 'file/a.html'), 'file/a.html'),
        (lambda: plot_clip([], 'a.png'), 'frames'),
        (lambda: plot_clip(CLOUD, 'a.png'), r'frames.*\[3\]'),
        (lambda: plot_clip([CLOUD[:0]], 'a.png'), 'finite'),
        (lambda: plot_clip([CLOUD], 'a.png', labels=[FIVE]), 'labels'),
        (lambda: plot_clip([CLOUD], 'a.png', vertical='y'), 'vertical'),
        (lambda: plot_clip([CLOUD], 'a.gif', fps=0), 'fps'),
        (lambda: plot_timeline([0.5], 'a.png'), 'predicted.*float64'),
        (lambda: plot_timeline([0], 'a.png', truth=[0, 1]), r'truth.*\[2, 1\]'),
        (lambda: plot_timeline([0], 'a.gif'), 'a.gif'),
        (lambda: plot_robustness(ROBUSTNESS, 'a.csv'), 'a.csv'),
        (lambda: plot_trade_off([], None, 2, 'a.csv'), 'a.csv'),
        (lambda: plot_confusion([[1, 2]], 'a.png'), 'counts'),
        (lambda: plot_tsne(CLOUD[:2], 'a.png'), r'features.*\[2, 3\]'),
        (lambda: plot_tsne(np.ones((9, 4)), 'a.png'), 'features'),
    ],
)
def test_bad_input(draw, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'file').touch()
    with pytest.raises(FourdetError, match=message):
        draw()


def test_robustness_is_drawn_in_the_shared_style(tmp_path):
    with matplotlib.rc_context({'svg.fonttype': 'none'}):
        plot_robustness(ROBUSTNESS, tmp_path / 'a.svg')
    assert '$x^$' in {node.text for node in ElementTree.parse(tmp_path / 'a.svg').iter()}
