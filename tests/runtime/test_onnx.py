"""An exported model, in a process that cannot import torch, MMEngine or Numba."""

import json
import sys

import numpy as np
import onnx
import pytest

from fourdet.apis import export_onnx
from fourdet.errors import FourdetError
from fourdet.runtime import Inferencer, ModelSpec
from tests.helpers import ROOT, run
from tests.runtime import robot
from tests.runtime.models import TASKS, frames_of, make_model

BLOCK = """
import sys

class Absent:
    def find_spec(name, *_):
        if name in 'torch mmengine numba llvmlite onnx sklearn matplotlib rich'.split():
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent)
"""
ON_THE_ROBOT = """
from pathlib import Path
from fourdet.cli import main
from tests.runtime.robot import check

check(Path(sys.argv[1]))
assert main(['embed', *sys.argv[2:]]) == 0
"""


def assert_close(ours, theirs):
    assert robot.difference(ours, theirs) < 1e-4


@pytest.fixture(scope='module')
def exported(tmp_path_factory):
    """A classifier for a fixed batch, which its three clips do not fill."""
    folder = tmp_path_factory.mktemp('exported')
    export_onnx(make_model('classification', folder), folder / 'model.onnx', batch_size=2)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize('task', TASKS)
def test_each_task_agrees_without_torch(task, tmp_path):
    robot.write(tmp_path, [task])
    np.save(tmp_path / 'take.npy', np.stack([frame[:40] for frame in frames_of(0)[3:]]))
    embed = [tmp_path / task / 'model.onnx', tmp_path / 'take.npy', '--out', tmp_path / 'a.csv']
    printed = run(sys.executable, '-c', BLOCK + ON_THE_ROBOT, tmp_path, *embed, cwd=ROOT)
    assert f'{task}: without torch' in printed
    header, _ = (tmp_path / 'a.csv').read_text('utf-8-sig').splitlines()
    assert header.count('feature_') == 4


def test_a_fixed_batch_takes_any_number_of_clips(exported):
    ours, theirs = (Inferencer(exported / f'model.{suffix}') for suffix in ('onnx', 'pth'))
    assert_close(ours(frames_of(1)), theirs(frames_of(1)))
    assert_close(ours.embed(frames_of(1)), theirs.embed(frames_of(1)))
    assert [output.name for output in ours.model.get_outputs()] == ['logits', 'embedding']
    assert ours.spec == ModelSpec.from_json(theirs.spec.to_json())


def with_metadata(exported, path, change):
    model = onnx.load(exported / 'model.onnx')
    onnx.helper.set_model_props(model, change({p.key: p.value for p in model.metadata_props}))
    onnx.save(model, path)
    return path


def test_a_file_without_a_spec_predicts_from_its_other_keys(exported, tmp_path):
    model = onnx.load(exported / 'model.onnx')
    spec = json.loads(Inferencer(exported / 'model.onnx').spec.to_json())
    parts = {
        'classes': spec['classes'],
        'reader': spec['reader'],
        'test_pipeline': spec['pipeline'],
    }
    metadata = {'model': 'Classifier'} | {key: json.dumps(value) for key, value in parts.items()}
    onnx.helper.set_model_props(model, metadata)
    model.graph.output.pop()  # Those files had no embedding.
    onnx.save(model, path := tmp_path / 'a.onnx')
    assert_close(Inferencer(path)(frames_of(1)), Inferencer(exported / 'model.pth')(frames_of(1)))
    with pytest.raises(FourdetError, match='a.onnx.*fourdet export'):
        Inferencer(path).embed(frames_of(1))


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'version': 99}, 'a.onnx.*99'),
        ({'pipeline': [{'type': 'os.system'}]}, 'a.onnx.*os.system'),
        ({'pipeline': [1]}, 'a.onnx.*pipeline'),
        ({'reader': {'fps': -1}}, 'a.onnx.*reader'),
        ({'task': 'counting'}, 'counting.*--import'),
        ({'colour': 1}, 'a.onnx.*spec'),
    ],
)
def test_a_bad_spec_is_refused(exported, tmp_path, change, message):
    def spoil(meta):
        return {'fourdet_spec': json.dumps(json.loads(meta['fourdet_spec']) | change)}

    with pytest.raises(FourdetError, match=message):
        Inferencer(with_metadata(exported, tmp_path / 'a.onnx', spoil))


def test_other_files_and_devices_are_refused(exported, tmp_path):
    with pytest.raises(FourdetError, match='a.onnx.*spec'):
        Inferencer(with_metadata(exported, tmp_path / 'a.onnx', lambda meta: {}))
    (tmp_path / 'b.onnx').write_bytes((exported / 'model.onnx').read_bytes()[:999])
    with pytest.raises(FourdetError, match='b.onnx'):
        Inferencer(tmp_path / 'b.onnx')
    with pytest.raises(FourdetError, match='c.onnx: No such file'):
        Inferencer(tmp_path / 'c.onnx')
    with pytest.raises(FourdetError, match='--device tpu'):
        Inferencer(exported / 'model.onnx', 'tpu')


def test_a_checkpoint_without_torch_says_to_export(tmp_path):
    code = "from fourdet.cli import main; sys.stderr = sys.stdout; main(['infer', 'msr', '.'])"
    assert 'fourdet export' in run(sys.executable, '-c', BLOCK + code, cwd=tmp_path)
