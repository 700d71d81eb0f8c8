"""From drives to labelled files, on synthetic streets."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from fourdet.apis import Inferencer, StreamingRecognizer, export_onnx
from fourdet.cli import main
from fourdet.engine import load_config
from fourdet.io import RecordingReader
from fourdet.runtime.tasks import semantic_segmentation
from tests.drives import BUILDING, CAR, ROAD, lidar_pose, write_drive

pytestmark = pytest.mark.slow
POINTS = 2400


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    """With ``drives``, ``config.py``, and a model that has learned the streets."""
    folder = tmp_path_factory.mktemp('lidar')
    for seed in range(3):
        write_drive(folder / f'drives/{seed:02}', points=POINTS, seed=seed, to_camera=None)
    (folder / 'map.csv').write_text('id,name\n10,car\n252,car\n40,road\n60,road\n50,=wall\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('fourdet.scaffold.draft.FEWEST_SCAN_POINTS', 2000)
        patch.setattr('fourdet.scaffold.sizes._TILE_POINTS', 512)
        command = ['init', folder / 'drives', '--out', folder / 'config.py']
        assert main(list(map(str, [*command, '--label-map', folder / 'map.csv']))) == 0
    options = [
        'train_cfg.max_epochs=1',
        'train_dataloader.sampler.steps_per_epoch=40',
        'train_dataloader.dataset.pipeline.2.num_points=256',
        'default_hooks.preflight=None',
        'param_scheduler=None',
    ]
    command = ['train', folder / 'config.py', '--work-dir', folder, '--cfg-options', *options]
    assert main(list(map(str, command))) == 0
    return folder


def test_the_config(folder):
    cfg = load_config(folder / 'config.py')
    assert cfg.recordings.label_ids == [[10, 252], [40, 60], 50]
    assert cfg.recordings.ignore_labels == [0] and cfg.recordings.reader.nominal_calibration
    assert cfg.test_pipeline[0] == {'type': 'PastFrames', 'num_frames': 3, 'views': 2}
    car, road, wall = cfg.model.head.loss.class_weights
    assert car > wall > road


def test_testing_inference_and_the_stream_agree(folder, tmp_path, monkeypatch):
    checkpoint, config = str(folder / 'epoch_1.pth'), str(folder / 'config.py')
    options = ['--out', f'{tmp_path}/m.json', '--work-dir', str(tmp_path)]
    assert main(['test', config, checkpoint, *options, '--show-dir', f'{tmp_path}/show']) == 0
    metrics = json.loads((tmp_path / 'm.json').read_text())
    assert metrics['semantic_seg/miou'] > 80 and len(list(tmp_path.glob('show/*.png'))) == 3

    (name,) = load_config(config).recordings.held_out.test
    drive = shutil.copytree(folder / 'drives' / name, tmp_path / 'drive')
    stored = np.int16([np.fromfile(x, '<u4') & 0xFFFF for x in sorted(drive.glob('labels/*'))])
    shutil.rmtree(drive / 'labels')
    inferencer = Inferencer(checkpoint)
    predicted = np.stack(inferencer(drive)[0]['pred_point_labels'])
    truth = inferencer.spec.label_map.classes_of(stored.ravel(), ignore_unknown=True)
    accuracy = 100 * (predicted.ravel() == truth)[truth >= 0].mean()
    assert predicted.min() == 0
    assert accuracy == pytest.approx(metrics['semantic_seg/accuracy'], abs=0.05)

    with pytest.warns(UserWarning, match='sensor that stands still'):
        Inferencer(checkpoint, reader={'poses': False})
    stream = StreamingRecognizer(checkpoint)
    for scan, path in enumerate(sorted(drive.glob('velodyne/*'))):
        answer = stream.push(np.fromfile(path, '<f4').reshape(-1, 4), scan / 10, lidar_pose(scan))
        assert (answer['pred_point_labels'] == predicted[scan]).mean() > 0.99


def test_a_long_drive_in_parts_gives_the_same(folder, tmp_path, monkeypatch):
    drive = write_drive(tmp_path / 'long', scans=27, points=POINTS, labelled=False)
    inferencer = Inferencer(folder / 'epoch_1.pth')
    (whole,) = inferencer(drive, batch_size=2)
    monkeypatch.setattr(semantic_segmentation, '_POINTS_AT_ONCE', 1000)
    task = inferencer.predictor.task
    assert len(list(task.split(inferencer.reader.read(drive), inferencer.predictor))) == 2
    (parts,) = inferencer(drive, batch_size=2)
    assert parts['frames'] == list(range(27))
    assert np.array_equal(parts['pred_point_labels'], whole['pred_point_labels'])


def test_labelled_files(folder, tmp_path):
    drive = write_drive(tmp_path / '11', points=POINTS, seed=9)
    scan = np.fromfile(drive / 'velodyne/000001.bin', '<f4').reshape(-1, 4)
    scan[3, 0] = np.nan
    scan.tofile(drive / 'velodyne/000001.bin')
    command = ['infer', str(folder / 'epoch_1.pth'), str(drive), '--points-dir', f'{tmp_path}/out']
    for kind in 'label', 'las':
        assert main([*command, '--points-format', kind]) == 0
    assert main([*command, '--show-dir', f'{tmp_path}/show']) == 0

    ids = np.fromfile(tmp_path / 'out/sequences/11/predictions/000001.label', '<u4')
    assert len(ids) == POINTS and ids[3] == 0 and set(np.delete(ids, 3)) == {CAR, ROAD, BUILDING}
    world = RecordingReader(poses=True).read(drive).video[1]
    for kind in 'ply', 'las':
        reader = RecordingReader(channels=['truth', 'error'])
        video = reader.read(tmp_path / f'out/11/000001.{kind}', labelled=True).video
        assert np.array_equal(video.point_labels, np.delete(ids, 3))
        assert video.points[:, :3] == pytest.approx(world, abs=1e-3)
        truth, error = video.points[:, 3:].T
        assert set(truth) == {-1, CAR, ROAD, BUILDING} and error.mean() < 0.1
        assert np.array_equal(error, (truth != video.point_labels) & (truth >= 0))
    width, height = Image.open(tmp_path / 'show/1_11_000002.png').size
    assert width > 2.4 * height  # Truth, prediction and errors.


def test_the_export_labels_alike(folder, tmp_path):
    export_onnx(folder / 'epoch_1.pth', tmp_path / 'model.onnx')
    models = Inferencer(folder / 'epoch_1.pth'), Inferencer(tmp_path / 'model.onnx')
    ours, exported = (model(folder / 'drives/00')[0]['pred_point_labels'] for model in models)
    assert np.mean(np.equal(ours, exported)) > 0.999
    assert models[1].spec.label_ids == [[10, 252], [40, 60], [50]]
