"""No command writes over its inputs, or over a recording or a model that it did not make."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fourdet.apis import export_onnx
from fourdet.cli import main
from fourdet.engine import Runner, load_config
from fourdet.errors import FourdetError
from fourdet.visualization import plot_timeline
from tests.helpers import FINETUNE
from tests.recordings import write_ply
from tests.runtime.models import frames_of, make_model


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob('*') if path.is_file()}


@pytest.fixture(scope='module')
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp('made')
    make_model('classification', folder)
    shutil.copy(folder / 'data/take.csv', folder / 'other.csv')
    for name in ('other.pth', 'other.onnx'):
        shutil.copy(folder / 'model.pth', folder / name)
    np.save(folder / 'depth.npy', np.ones((24, 32), np.float32))
    np.savez(folder / 'cloud.npz', points=np.ones((9, 3)), features=np.ones((9, 1)))
    Image.fromarray(np.ones((24, 32), np.uint16)).save(folder / 'depth.png')
    return folder


@pytest.fixture
def folder(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    (tmp_path / 'link.csv').symlink_to('data/take.csv')
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    'command',
    [
        'infer model.pth data/take.csv --out data/take.csv',
        'infer model.pth data/take.csv --out link.csv',
        'infer model.pth data --out data/take.csv',
        'infer model.pth data --out data/labels.csv',
        'infer model.pth data --out other.csv',
        'embed model.pth data --out cloud.npz',
        'embed model.pth data --out depth.npy',
        'export other.onnx --out other.onnx',
        'export model.pth --out other.onnx',
        'calibrate model.pth data --negatives other.csv --out model.pth',
        'calibrate model.pth data --negatives other.csv --out other.pth',
        'calibrate model.pth data --negatives other.csv --plot depth.png',
        'enroll model.pth data --overwrite --out model.pth',
        'convert-checkpoint other.pth model.pth',
        'test config.py model.pth --out config.py',
        'test config.py model.pth --out other.csv',
        'browse config.py --out depth.png',
        'benchmark ops --out model.pth',
    ],
)
def test_a_users_file_is_kept(folder, capsys, command):
    before = contents(folder)
    assert main(command.split()) == 1
    assert command.split()[-1] in capsys.readouterr().err and contents(folder) == before


@pytest.mark.parametrize(
    'command',
    [
        'infer model.pth data --out data/answers.csv',
        'infer model.pth data --show-dir pictures',
        'embed model.pth data --out data/features.npz',
        'embed model.pth data --out features.npy',
        'embed model.pth data --out features.csv',
        'test config.py model.pth --out metrics.json --dump clips.pkl',
    ],
)
def test_a_command_replaces_its_own_output(folder, command):
    assert main(command.split()) == 0 and main(command.split()) == 0


def test_python_functions_keep_a_users_file_too(folder):
    before = contents(folder)
    with pytest.raises(FourdetError, match='other.onnx'):
        export_onnx('model.pth', 'other.onnx')
    with pytest.raises(FourdetError, match='depth.png'):
        plot_timeline([0, 1], 'depth.png')
    assert contents(folder) == before


@pytest.mark.parametrize('kind', ['ply', 'las'])
def test_labelled_scans_neither_replace_nor_join_a_drives_scans(tmp_path, kind):
    model = make_model('semantic-segmentation', tmp_path)
    for drive in ('drives/a', 'copies/a'):
        (tmp_path / drive).mkdir(parents=True)
        for number, frame in enumerate(frames_of(0)[3:7]):
            write_ply(tmp_path / f'{drive}/{number:06}.ply', frame, ('x', 'y', 'z', 'heat'))

    def label(folder):
        flags = f'--points-dir={tmp_path / folder}', f'--points-format={kind}'
        return main(['infer', str(model), str(tmp_path / 'drives/a'), *flags])

    before = contents(tmp_path)
    assert label('drives') == 1 and label('copies') == 1 and contents(tmp_path) == before
    assert label('labelled') == 0 and label('labelled') == 0


def test_a_run_keeps_the_config_in_its_work_directory(tmp_path):
    config = tmp_path / 'mine.py'
    config.write_text(text := f"_base_ = 'fourdet::{FINETUNE}.py'\nwork_dir = {str(tmp_path)!r}\n")
    copy = Runner.from_cfg(load_config(config)).config_copy
    assert config.read_text() == text
    assert Runner.from_cfg(load_config(copy)).config_copy == copy != config
