"""`fourdet init --pretrained`, on synthetic radar tables."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

from fourdet.apis import init_model
from fourdet.checkpoint import describe_model, mismatches, read_contents, to_builtins
from fourdet.cli import main
from fourdet.engine import load_config
from fourdet.registry import DATASETS, MODELS
from tests.helpers import assert_same_weights, train
from tests.runtime.models import make_model


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(columns='x,y,z,intensity,snr,Doppler', length=1.0, speed=1.0, points=20):
    """Clouds that come nearer or move away, with as many of the columns as are named."""
    rng = np.random.default_rng(0)
    for label, direction in (('pull', 1), ('push', -1)):
        Path('data', label).mkdir(parents=True, exist_ok=True)
        for take in range(10):
            frames = np.arange(12).repeat(points)
            rows = rng.normal([0, 2, 0, 20, 9, 0], [0.2, 0.2, 0.2, 3, 1, 0.2], (len(frames), 6))
            rows[:, 1] += 0.04 * direction * frames
            rows[:, 5] += 0.4 * direction
            rows *= [length, length, length, 1, 1, speed]
            table = np.c_[frames, rows[:, : len(columns.split(','))]]
            path = f'data/{label}/p{take % 5}_{take}.csv'
            np.savetxt(path, table, '%.6g', ',', header=f'frame,{columns}', comments='')


def init(encoder, *more):
    arguments = ['--pattern', '{label}/{group}_*.csv', '--pretrained', encoder, *more]
    return main(['init', 'data', '--out', 'my.py', '--overwrite', *arguments])


def first_test_clip():
    return DATASETS.build(load_config('my.py').test_dataloader.dataset)[0]


def test_the_config_starts_from_the_encoder_with_its_channels_in_its_order(capsys):
    write()
    assert init('uni4d_radar') == 0
    printed = capsys.readouterr().out
    assert re.search(r'uni4d_radar\D* 100%', printed) and 'Warning' not in printed
    options = {'train_cfg.max_epochs': 1, 'train_dataloader.sampler.steps_per_epoch': 2}
    cfg = load_config('my.py', {**options, 'model.freeze_encoder': True})
    assert cfg.train_dataloader.dataset.reader.channels == ['doppler', 'intensity']
    stored = read_contents('uni4d_radar')['meta']['test_pipeline']
    own = describe_model(None, cfg.test_dataloader.dataset.pipeline, None).pipeline
    drawing = ['systematic', 'jitter']
    assert to_builtins(own[1:], drawing) == to_builtins(stored[1:], drawing)
    trained, shipped = train(cfg).model, init_model('uni4d_radar')
    for part in trained.encoder_parts:
        assert_same_weights(*(getattr(model, part).state_dict() for model in (trained, shipped)))


def test_millimetres_are_scaled_and_another_doppler_unit_is_pointed_out(capsys):
    write()
    assert init('uni4d_radar') == 0
    in_metres = first_test_clip()['points'].std()
    write(length=1000, speed=1000)
    assert init('uni4d_radar') == 0
    printed = capsys.readouterr().out
    assert re.search('Warning.*doppler.*NormalizeFeatures', printed) and 'rescaled' in printed
    assert 0.6 < first_test_clip()['points'].std() / in_metres < 1.6


def test_missing_channels_are_refused_and_renamed_ones_can_be_listed(capsys):
    write('x,y,z,power,snr,speed')
    assert init('uni4d_radar') == 1 and not Path('my.py').exists()
    assert re.search("'doppler'.*'power'.*--channels", capsys.readouterr().err)
    assert init('uni4d_radar', '--channels', 'speed,power') == 0
    assert re.search("Warning.*'speed', 'power'.*'doppler'", capsys.readouterr().out)


def test_a_depth_encoder_takes_no_channels_and_is_said_not_to_suit_radar(capsys):
    write()
    assert init('uni4d_msr') == 0
    assert 'Warning: uni4d_msr' in capsys.readouterr().out
    assert 'features' not in first_test_clip()


def test_an_encoder_that_sorts_the_classes_no_better_than_chance_is_named(capsys):
    write()
    checkpoint = read_contents('uni4d_radar')
    checkpoint['state_dict']['backbone.transformer.norm.weight'].zero_()
    torch.save(checkpoint, 'dead.pth')
    assert init('dead.pth') == 0
    assert re.search(r'Warning.*dead\.pth.*untrained', capsys.readouterr().out)
    assert load_config('my.py').load_from == str(Path('dead.pth').resolve())


def test_a_pretraining_goes_on_from_the_encoder():
    write()
    assert init('uni4d_radar', '--task', 'pretraining') == 0
    cfg = load_config('my.py')
    model = MODELS.build(cfg.model)
    assert (cfg.load_from, cfg.model.type) == ('uni4d_radar', 'MaskedPretrainer')
    for part in model.encoder_parts:
        weights = read_contents('uni4d_radar')['state_dict']
        assert mismatches(getattr(model, part), weights, f'{part}.') == []


def test_segmentation_is_refused(capsys):
    write()
    rows = [f'push/p{take}_{take}.csv,p{take},push,0,5' for take in range(5)]
    Path('data/labels.csv').write_text('\n'.join(['path,group,label,start_frame,end_frame', *rows]))
    assert main(['init', 'data', '--out', 'my.py', '--pretrained', 'uni4d_radar']) == 1
    assert re.search('--pretrained.*action-segmentation', capsys.readouterr().err)


@pytest.mark.parametrize('task', ['action-segmentation', 'semantic-segmentation'])
def test_a_segmenter_is_refused_as_the_encoder(task, tmp_path, capsys):
    assert init(str(make_model(task, tmp_path))) == 1
    assert re.search(r'--pretrained.*model\.pth.*--load-from', capsys.readouterr().err)
