import json

import numpy as np
import pytest
import torch
from sklearn.metrics import jaccard_score, recall_score

from fourdet.errors import FourdetError
from fourdet.evaluation import ActionSegmentation, SemanticSegmentation
from fourdet.evaluation.action_segmentation import edit_score, match_segments


def clip(name, truth, predicted, frames=None, confidence=1.0):
    return {
        'video': name,
        'video_length': len(truth),
        'gt_video_labels': torch.tensor(truth),
        'frame_indices': torch.tensor(frames or range(len(truth))),
        'pred_frame_scores': confidence * torch.eye(3)[predicted],
    }


def score(metric, samples):
    metric.process(None, samples)
    return metric.compute_metrics(metric.results)


def test_all_cases_of_hoi4ds_evaluation_code(shared):
    cases = json.loads((shared / 'reference/action_seg_metrics.json').read_text())
    assert len(cases) == 40
    for case in cases:
        pair = np.array(case['truth']), np.array(case['prediction'])
        assert edit_score(*pair) == pytest.approx(case['edit'])
        for overlap, counts in case['tp_fp_fn'].items():
            assert list(match_segments(*pair, float(overlap), published=True)) == counts


def test_published_and_corrected_segment_ends():
    scores = score(ActionSegmentation(), [clip('a', [0, 0, 0, 1, 1, 1], [0, 0, 0, 0, 0, 1])])
    assert scores['edit'] == 100
    assert [scores[f'f1@{overlap}'] for overlap in (10, 25, 50)] == [100, 100, 50]
    assert [scores[f'f1@{overlap}_published'] for overlap in (10, 25, 50)] == [50, 50, 50]


def test_published_accuracy_overweights_the_last_batch():
    clips = [clip(str(video), [0, 0], [int(video == 8)] * 2) for video in range(9)]
    scores = score(ActionSegmentation(), clips)
    assert (scores['accuracy'], scores['accuracy_published']) == pytest.approx((800 / 9, 50))


def test_windows_are_stitched_and_every_frame_counts():
    truth = [0, 0, 1, 1, 2, -1, 2, 0]
    clips = [clip('a', truth, [0, 2], [0, 2], 0.4), clip('a', truth, [1, 2], [2, 4], 0.9)]
    assert score(ActionSegmentation(), clips)['accuracy'] == pytest.approx(600 / 7)


def test_iou_agrees_with_scikit_learn():
    truth, predicted = torch.randint(-1, 4, (5, 3, 50)), torch.randint(4, (5, 3, 50))
    metric = SemanticSegmentation()
    metric.dataset_meta = {'classes': list('abcde')}
    samples = [
        {'gt_point_labels': t, 'pred_point_labels': p}
        for t, p in zip(truth, predicted, strict=True)
    ]
    scores = score(metric, samples)
    newest = truth[:, 0][truth[:, 0] >= 0], predicted[:, 0][truth[:, 0] >= 0]
    every = truth[truth >= 0], predicted[truth >= 0]
    options = dict(labels=range(5), average='macro', zero_division=0)
    assert scores['miou'] == pytest.approx(100 * jaccard_score(*newest, average='macro'))
    assert scores['miou_published'] == pytest.approx(100 * jaccard_score(*every, **options))
    assert scores['mean_recall_published'] == pytest.approx(100 * recall_score(*every, **options))
    assert list(scores['per_class'].values()) == pytest.approx(
        100 * jaccard_score(*newest, average=None), abs=0.01
    )


def test_stored_points_count_once_each():
    metric = SemanticSegmentation()
    metric.dataset_meta = {'classes': ['a', 'b']}
    sample = {
        'gt_point_labels': torch.tensor([[0, 0, 0, 1]]),
        'pred_point_labels': torch.tensor([[0, 0, 0, 1]]),
        'gt_stored_labels': torch.tensor([0, 1, 1]),
        'nearest_sample': torch.tensor([0, 3, 0]),
    }
    scores = score(metric, [sample])
    assert (scores['miou'], scores['miou_published']) == (50, 100)


def test_metric_of_another_task():
    with pytest.raises(FourdetError, match='pred_point_labels'):
        SemanticSegmentation().process(None, [clip('a', [0], [0])])
