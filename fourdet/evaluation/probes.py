"""Probes measure how well frozen features tell the classes apart, with many labels or few."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.registry import METRICS

from .videos import VideoMetric, percent

_MAX_FOLDS = 5
UNTRAINED = '_untrained'
"""The suffix in the log for a probe's score with random weights."""


@METRICS.register_module()
class FeatureProbe(VideoMetric):
    """Reports nearest-neighbour (``knn``) and logistic regression (``linear``) accuracy in percent.

    The features are standardised with the statistics of the videos that a probe is fitted to. A
    video is never scored by a probe that was fitted to its own group.

    Args:
        query_groups: Score these groups, and fit the probes to the others. By default, all videos
            are scored by cross-validation over the groups, so you need only the training split.

    Example:
        >>> val_evaluator = dict(type='FeatureProbe', query_groups=[4, 5])
    """

    default_prefix = 'probe'
    field = 'feature'

    def __init__(self, query_groups: Sequence[int | str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query_groups = query_groups

    def compute_metrics(self, results: list[dict]) -> dict[str, Any]:
        # This import takes a second, so only runs that use a probe should pay for it.
        from sklearn.linear_model import LogisticRegression
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.preprocessing import StandardScaler, normalize

        videos = self.by_video(results)
        features, labels = normalize(videos['vector']), videos['gt_label']
        probes = {
            'knn': KNeighborsClassifier(1, metric='cosine'),
            'linear': LogisticRegression(max_iter=1000),
        }
        correct: dict[str, list[bool]] = {name: [] for name in probes}
        for queries in self._folds(videos):
            if not queries.any() or len(set(labels[~queries])) < 2:
                raise FourdetError(
                    'FeatureProbe needs some videos to score, and at least two classes in the '
                    'other groups to fit to. Check the groups, or train with --no-validate.'
                )
            scaled = StandardScaler().fit(features[~queries]).transform(features)
            for name, probe in probes.items():
                predicted = probe.fit(scaled[~queries], labels[~queries]).predict(scaled[queries])
                correct[name].extend(predicted == labels[queries])
        scores = {name: percent(np.array(hits)) for name, hits in correct.items()}
        return {**scores, 'videos': len(correct['knn'])}

    def _folds(self, videos: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Return a ``[videos]`` mask for each fold, which marks the videos that it scores."""
        if self.query_groups is not None:
            return [np.isin(videos['group'], self.query_groups)]
        groups = videos['group']
        if None in groups or len(set(groups)) < 2:
            groups = videos['video']
        fold = np.unique(groups, return_inverse=True)[1] % _MAX_FOLDS
        return [fold == number for number in np.unique(fold)]


@METRICS.register_module()
class FewShotProbe(VideoMetric):
    """Reports few-shot accuracy in percent, as ``<shots>_shot``.

    Each video gets the class whose examples have the nearest mean feature, by cosine similarity.
    The examples always come from other groups than the video's own.

    Args:
        shots: The numbers of examples per class to try.
        draws: Average over this many draws of the examples, which are the same in every run.

    Example:
        >>> val_evaluator = dict(type='FewShotProbe', shots=(1, 5))
    """

    default_prefix = 'probe'
    field = 'feature'

    def __init__(self, shots: Sequence[int] = (1, 5, 20), draws: int = 100, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not shots or min(*shots, draws) < 1:
            raise FourdetError(f'shots and draws must be at least 1, got {shots} and {draws}.')
        self.shots, self.draws = shots, draws

    def compute_metrics(self, results: list[dict]) -> dict[str, Any]:
        from sklearn.preprocessing import normalize  # This import takes a second.

        videos = self.by_video(results)
        features, labels = normalize(videos['vector']), videos['gt_label']
        classes, rng = np.unique(labels), np.random.default_rng(0)
        correct: dict[int, list[np.ndarray]] = {shots: [] for shots in self.shots}
        for group in dict.fromkeys(videos['group'].tolist()):
            scored = videos['group'] == group
            pools = [features[(labels == label) & ~scored] for label in classes]
            for label, pool in zip(classes, pools, strict=True):
                if len(pool) < max(self.shots):
                    raise FourdetError(
                        f'FewShotProbe needs {max(self.shots)} videos of {self.class_name(label)} '
                        f'outside the group {group!r}, but there are {len(pool)}. Lower its shots.'
                    )
            for shots in list(self.shots) * self.draws:
                means = [rng.choice(pool, shots, replace=False).mean(axis=0) for pool in pools]
                predicted = classes[(features[scored] @ normalize(means).T).argmax(axis=1)]
                correct[shots].append(predicted == labels[scored])
        scores = {f'{shots}_shot': percent(np.concatenate(hits)) for shots, hits in correct.items()}
        return {**scores, 'videos': len(labels)}
