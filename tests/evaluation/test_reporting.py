import json

import pytest

from fourdet.cli import main
from fourdet.datasets.clips import clip_seconds
from fourdet.evaluation import ActionSegmentation, VideoAccuracy
from tests.evaluation.test_metrics import clip
from tests.evaluation.test_segmentation import clip as labelled_frames
from tests.helpers import FINETUNE, config_file, log_of, quick_config, train


@pytest.mark.parametrize(
    ('meta', 'published'),
    [
        ({'dataset': 'MSRAction3D'}, True),
        ({'dataset': 'Recordings'}, False),
        ({'dataset': 'SimulatedActions'}, False),
        ({'sources': [{'dataset': 'MSRAction3D'}, {'dataset': 'Recordings'}]}, False),
    ],
)
def test_own_data_has_no_published_figures(meta, published):
    samples = clip('a', 0, [1, 0]), labelled_frames('a', [0, 1], [0, 1])
    for metric, sample in zip((VideoAccuracy(), ActionSegmentation()), samples, strict=True):
        metric.dataset_meta = meta
        metric.process(None, [sample])
        names = metric.evaluate(1)
        assert names and any('_published' in name for name in names) == published


@pytest.mark.slow
def test_a_short_clip_is_pointed_out_and_written_metrics_name_their_split(tmp_path):
    options = {'model__embedder__temporal_stride': 6, 'train_cfg__max_epochs': 1}
    cfg = quick_config(FINETUNE, tmp_path, needs_pretrained=False, load_from=None, **options)
    runner = train(cfg)
    assert 'model.embedder.temporal_stride=6' in log_of(runner)
    assert f'{clip_seconds(runner.train_dataloader.dataset):.3g} seconds' in log_of(runner)
    options |= {'test_dataloader__dataset__split': 'train', 'test_dataloader__dataset__groups': [2]}
    config, out = config_file(FINETUNE, tmp_path, **options), tmp_path / 'metrics.json'
    assert main(['test', config, str(tmp_path / 'epoch_1.pth'), '--out', str(out)]) == 0
    metrics = json.loads(out.read_text())
    assert metrics['split/train'] == metrics['accuracy/videos'] and 'split/test' not in metrics
