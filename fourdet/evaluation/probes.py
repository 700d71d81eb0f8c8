"""Probes measure how well frozen features tell the classes apart, with many labels or few."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.registry import METRICS

from .videos import VideoMetric, percent

_MAX_FOLDS = 5
UNTRAINED = '_untrained'
"""Ends the logged name of a probe's score with random weights."""


@METRICS.register_module()
class FeatureProbe(VideoMetric):
    """Nearest-neighbour (``knn``) and logistic regression (``linear``) accuracy, in percent.

    Features are standardised on the videos that a probe is fitted to. A video is never scored
    by a probe that was fitted to its own group.

    Args:
        query_groups: Score these groups, and fit to the rest. By default every video is
            scored, by cross-validation over the groups, so the training split is enough.

    Example:
        >>> val_evaluator = dict(type='FeatureProbe', query_groups=[4, 5])
    """

    default_prefix = 'probe'
    field = 'feature'

    def __init__(self, query_groups: Sequence[int | str] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query_groups = query_groups

    def compute_metrics(self, results: list[dict]) -> dict[str, Any]:
        # Imported here: it takes a second, which a run without probes need not wait.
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
                    'The probes need videos to score, and two classes in the other groups to '
                    'fit to. Check the groups, or train with --no-validate.'
                )
            scaled = StandardScaler().fit(features[~queries]).transform(features)
            for name, probe in probes.items():
                predicted = probe.fit(scaled[~queries], labels[~queries]).predict(scaled[queries])
                correct[name].extend(predicted == labels[queries])
        scores = {name: percent(np.array(hits)) for name, hits in correct.items()}
        return {**scores, 'videos': len(correct['knn'])}

    def _folds(self, videos: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Masks of the videos that are scored together."""
        if self.query_groups is not None:
            return [np.isin(videos['group'], self.query_groups)]
        groups = videos['group']
        if None in groups or len(set(groups)) < 2:
            groups = videos['video']
        fold = np.unique(groups, return_inverse=True)[1] % _MAX_FOLDS
        return [fold == number for number in np.unique(fold)]


@METRICS.register_module()
class FewShotProbe(VideoMetric):
    """Accuracy in percent of the nearest class mean by cosine, as ``<shots>_shot``.

    Each group's videos are scored with examples that are drawn from the other groups.

    Args:
        shots: The numbers of examples a class to try.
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
        from sklearn.preprocessing import normalize  # As in FeatureProbe.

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
                        f'outside the group {group!r}, and there are {len(pool)}. Lower its shots.'
                    )
            for shots in list(self.shots) * self.draws:
                means = [rng.choice(pool, shots, replace=False).mean(axis=0) for pool in pools]
                predicted = classes[(features[scored] @ normalize(means).T).argmax(axis=1)]
                correct[shots].append(predicted == labels[scored])
        scores = {f'{shots}_shot': percent(np.concatenate(hits)) for shots, hits in correct.items()}
        return {**scores, 'videos': len(labels)}
