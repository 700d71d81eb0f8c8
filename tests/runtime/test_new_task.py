"""Adding a task means adding one file: nothing else in the toolbox knows the tasks by name."""

import csv
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from fourdet.apis import export_onnx
from fourdet.cli import main
from fourdet.errors import FourdetError
from fourdet.models import ClipModel
from fourdet.registry import METRICS, MODELS
from fourdet.runtime import Inferencer, StreamingRecognizer, Task
from fourdet.runtime.tasks import Recipe, base
from tests.helpers import ROOT
from tests.runtime.models import frames_of, make_model


class Counter(ClipModel):
    task = 'counting'

    def __init__(self, head, **kwargs):
        super().__init__(**kwargs)
        self.head = torch.nn.Linear(self.channels, 1)

    def output(self, clip):
        return self.head(self.backbone(self.embedder(clip)).pool())

    def loss(self, clip, samples):
        return {'loss': self.output(clip).square().mean()}

    def predict(self, clip, samples):
        for sample, count in zip(samples, self.output(clip), strict=True):
            sample.pred_count = count
        return samples


@pytest.fixture
def checkpoint(monkeypatch, tmp_path):
    monkeypatch.setitem(MODELS.module_dict, 'Counter', Counter)
    monkeypatch.setattr(base, '_TASKS', dict(base._TASKS))

    class Counting(Task):
        name, prediction, output_name = 'counting', 'pred_count', 'count'

        def from_output(self, output):
            return output

        def answer(self, recording, predictor):
            return {'count': self.merge(predictor.predict(recording.video)).item()}

    return make_model('classification', tmp_path, type='Counter', head=None)


def test_it_infers_and_writes_tables(checkpoint, tmp_path, capsys):
    inferencer, out = Inferencer(checkpoint), tmp_path / 'out.csv'
    clips = inferencer.predictor.clips(inferencer.reader.read(frames_of(0)).video)
    batches = ({k: torch.from_numpy(x)[None] for k, x in inputs.items()} for inputs, _ in clips)
    expected = np.mean([inferencer.model(**batch).item() for batch in batches])
    assert main(['infer', str(checkpoint), str(tmp_path / 'data/take.csv'), '--out', str(out)]) == 0
    assert 'take.csv: count ' in capsys.readouterr().out
    (row,) = csv.DictReader(out.read_text('utf-8-sig').splitlines())
    assert float(row['count']) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_it_exports(checkpoint, tmp_path):
    export_onnx(checkpoint, tmp_path / 'a.onnx')
    ours, theirs = (Inferencer(path)(frames_of(1))[0] for path in (tmp_path / 'a.onnx', checkpoint))
    assert ours['count'] == pytest.approx(theirs['count'], abs=1e-4)


def test_init_and_streams_name_what_a_task_lacks(checkpoint, tmp_path, capsys):
    with pytest.raises(FourdetError, match='stream_policy'):
        StreamingRecognizer(checkpoint)
    for task, named in ('counting', 'recipe'), ('rating', '--import'):
        arguments = ['--task', task, '--out', str(tmp_path / 'a.py')]
        assert main(['init', str(tmp_path / 'data'), *arguments]) == 1
        assert named in capsys.readouterr().err


def lift(grade, seed):
    """A cloud that rises, and faster at a higher grade."""
    rng = np.random.default_rng([grade, seed])
    velocity = np.array([0, -0.15 * 3**grade, 0])
    return rng.normal([0, 0, 2], 0.1, (8, 32, 3)) + np.arange(8)[:, None, None] * velocity


@pytest.fixture
def graded_folder(tmp_path, monkeypatch):
    """A current folder that holds the example plugin, and recordings in `data/GRADE`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, 'path', list(sys.path))
    monkeypatch.setattr(base, '_TASKS', dict(base._TASKS))
    shutil.copy(ROOT / 'examples/plugin/rating_task.py', tmp_path)
    for grade in range(3):
        Path(f'data/{grade}').mkdir(parents=True)
        for take in range(6):
            np.save(f'data/{grade}/take{take}.npy', lift(grade, take))
    yield
    sys.modules.pop('rating_task', None)
    MODELS.module_dict.pop('Rater', None)
    METRICS.module_dict.pop('RatingError', None)


def test_the_example_task_reaches_init_training_inference_and_a_stream(graded_folder):
    plugin = ['--import', 'rating_task']
    assert main(['init', 'data', *plugin, '--task', 'rating', '--out', 'rating.py']) == 0
    assert "custom_imports = dict(imports=['rating_task'])" in Path('rating.py').read_text()
    short = ['train_cfg.max_epochs=2', 'train_dataloader.sampler.steps_per_epoch=25']
    assert main(['train', 'rating.py', '--cfg-options', *short]) == 0
    run = 'work_dirs/rating'
    assert main(['test', 'rating.py', run, '--out', 'scores.json', '--show-dir', 'shown']) == 0
    # Always answering 1 would be off by 0.67.
    assert json.loads(Path('scores.json').read_text())['rating/error'] < 0.3
    assert len(list(Path('shown').glob('*.png'))) == 3

    takes = [lift(grade, seed=9) for grade in range(3)]
    ratings = [result['rating'] for result in Inferencer(run, imports=['rating_task'])(takes)]
    assert ratings == pytest.approx([0, 1, 2], abs=0.45)

    stream, pause = StreamingRecognizer(run, imports=['rating_task']), [np.empty((0, 3))] * 20
    answers = [stream.push(frame) for take in takes for frame in (*pause, *take)]
    events = [answer for answer in answers if answer['final']] + stream.finish()
    assert [event['rating'] for event in events] == pytest.approx(ratings, abs=1e-4)
    assert [event['end'] for event in events] == pytest.approx([2.8, 5.6, 8.4])


def test_a_plugin_may_bring_a_template_and_never_becomes_the_default(graded_folder, tmp_path):
    (tmp_path / 'own.jinja').write_text("% extends 'classification.jinja'\n% set batch_size = 5\n")

    class Own(type(base.find_task('classification'))):
        name, recipe = 'own', Recipe(str(tmp_path / 'own.jinja'), is_default=True)

    assert main(['init', 'data', '--task', 'own', '--out', 'own.py']) == 0
    assert 'batch_size=5,' in Path('own.py').read_text()
    assert main(['init', 'data', '--out', 'plain.py']) == 0
    assert "task='classification'" in Path('plain.py').read_text()


def test_a_task_says_whether_its_model_can_predict(checkpoint, monkeypatch):
    def refuse(task, predictor):
        raise FourdetError('not today')

    inferencer = Inferencer(checkpoint)
    monkeypatch.setattr(type(inferencer.predictor.task), 'check_can_answer', refuse)
    with pytest.raises(FourdetError, match='not today'):
        inferencer('absent.npy')
    assert 'feature' in inferencer.embed(frames_of(0))[0]


def test_a_task_says_whether_its_points_may_be_thinned(checkpoint, monkeypatch):
    assert Inferencer(checkpoint).reader.max_points == 100
    monkeypatch.setattr(type(base.find_task('counting')), 'labels_points', True)
    assert Inferencer(checkpoint).reader.max_points is None


def test_pretraining_and_embedding_are_one_task():
    assert type(base.find_task('pretraining')) is type(base.find_task('embedding'))


def test_no_code_branches_on_a_task_models_class():
    source = ''.join(path.read_text() for path in (ROOT / 'fourdet').rglob('*.py'))
    assert re.findall(r'isinstance\([^)]*(?:Classifier|Segmenter)', source) == []
