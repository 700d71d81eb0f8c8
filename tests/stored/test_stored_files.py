"""Files that earlier releases wrote still give what they gave then, and newer ones are refused."""

import json
import re
import shutil

import numpy as np
import pytest
import torch

from fourdet import checkpoint
from fourdet.apis import Inferencer, init_model
from fourdet.cli import main
from fourdet.errors import FourdetError
from fourdet.io import FrameCache, cache
from tests.helpers import FINETUNE, train
from tests.stored.write_files import HERE, classifier_config, infer_deployed, infer_gats, points

checkpoint_versions = pytest.mark.parametrize('version', range(1, checkpoint.FORMAT_VERSION + 1))


@checkpoint_versions
@pytest.mark.parametrize(
    'name', ['classifier', 'action_segmenter', 'semantic_segmenter', 'pretrainer']
)
def test_checkpoint_gives_its_stored_output(version, name):
    folder = HERE / f'checkpoints/v{version}'
    expected = torch.tensor(json.loads((folder / 'outputs.json').read_text())[name])
    output = init_model(folder / f'{name}.pth')(points())
    torch.testing.assert_close(output, expected, rtol=1e-4, atol=1e-5)


@checkpoint_versions
def test_checkpoint_resumes(version, tmp_path):
    folder, cfg = HERE / f'checkpoints/v{version}', classifier_config(tmp_path)
    cfg.update(resume=True, load_from=str(folder / 'classifier.pth'))
    expected = checkpoint.read_data(folder / 'classifier_resumed.pt')
    torch.testing.assert_close(train(cfg).model.state_dict(), expected, rtol=0, atol=1e-4)


@checkpoint_versions
def test_checkpoint_reads_recordings_as_it_did(version, tmp_path):
    folder = HERE / f'checkpoints/v{version}'
    expected = json.loads((folder / 'deployed.json').read_text())
    np.testing.assert_allclose(infer_deployed(folder, tmp_path), expected, atol=1e-5)


@checkpoint_versions
@pytest.mark.parametrize('name', ['gats.pth', 'gats.onnx'])
def test_model_that_relied_on_defaults_gives_its_stored_scores(version, name):
    folder = HERE / f'checkpoints/v{version}'
    expected = json.loads((folder / 'gats.json').read_text())
    np.testing.assert_allclose(infer_gats(folder / name), expected, atol=1e-5)


@checkpoint_versions
def test_onnx_file_with_one_output_still_gives_its_embedding(version):
    folder, frames = HERE / f'checkpoints/v{version}', np.load(HERE / 'figures.npy')[0]
    exported, model = (Inferencer(folder / name) for name in ('gats.onnx', 'gats.pth'))
    assert len(exported.model.get_outputs()) == 1
    (ours,), (theirs,) = exported.embed(frames), model.embed(frames)
    np.testing.assert_allclose(ours['feature'], theirs['feature'], atol=1e-5)


def test_cache_entry(tmp_path):
    shutil.copytree(HERE / 'caches', tmp_path, dirs_exist_ok=True)
    stored = FrameCache('set', tmp_path)
    video = stored['entry']
    frames = [[[1, 2, 3, 0.5], [4, 5, 6, 1.5]], [], [[7, 8, 9, 2.5]]]
    assert [frame.tolist() for frame in video] == frames
    assert (video.timestamps - 1.7e9).tolist() == [0, 0.25, 0.5]
    assert video.frame_labels.tolist() == [2, -1, 0] and video.point_labels.tolist() == [1, -1, 3]
    assert np.array_equal(video.centers, np.eye(3))
    assert stored.count_frames(['entry']).tolist() == [[3, 1]]


def test_newer_checkpoint_is_refused(tmp_path, capsys):
    newer = checkpoint.FORMAT_VERSION + 1
    torch.save({'meta': {'format_version': newer}, 'another layout': []}, tmp_path / 'a.pth')
    assert main(['test', FINETUNE, str(tmp_path / 'a.pth'), '--work-dir', str(tmp_path)]) == 1
    assert re.search(rf'a\.pth.*version {newer}\b', capsys.readouterr().err)


def test_newer_cache_is_refused_unless_ours_is_there_too(tmp_path):
    newer = cache.FORMAT_VERSION + 1
    (tmp_path / f'v{newer}/set').mkdir(parents=True)
    with pytest.raises(FourdetError, match=rf'version {newer}\b'):
        FrameCache('set', tmp_path)
    shutil.copytree(HERE / 'caches', tmp_path, dirs_exist_ok=True)
    assert 'entry' in FrameCache('set', tmp_path)
