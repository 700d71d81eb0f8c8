"""A checkpoint describes the part of a mixture that is tested. The data is synthetic."""

from fourdet.checkpoint import read_checkpoint
from fourdet.cli import main
from fourdet.datasets import SyntheticFigures
from tests.engine.test_leaks import config, write_takes
from tests.helpers import train


def test_other_data_in_a_mixture_does_not_describe_the_model(tmp_path):
    write_takes(tmp_path / 'data', ['p1', 'p2', 'p3', 'p4'], labels=SyntheticFigures.classes)
    assert main(['init', str(tmp_path / 'data'), '--out', str(tmp_path / 'my.py')]) == 0
    train(config(tmp_path, tmp_path / 'alone'))
    cfg = config(tmp_path, tmp_path / 'mixed')
    own = cfg.train_dataloader.dataset
    figures = {'type': 'SyntheticFigures', 'groups': [1], 'pipeline': own.pipeline}
    cfg.train_dataloader.dataset = {'type': 'ConcatDataset', 'datasets': [own, figures]}
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    train(cfg)

    alone, mixed = (read_checkpoint(tmp_path / x / 'epoch_1.pth').spec for x in ('alone', 'mixed'))
    assert mixed.durations == alone.durations is not None
    assert len(mixed.known_features) == len(alone.known_features)
