"""Action recognition: a class for a whole recording, for its pieces, and for a stream's windows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fourdet.checks.familiar import FEATURES, PLACE, place_of
from fourdet.io import Recording, Video
from fourdet.labels import IGNORE_LABEL, NO_ACTION, UNKNOWN

from .base import (
    Recipe,
    Sample,
    Task,
    WindowRating,
    best_class,
    prediction_text,
    segment_line,
    segment_row,
    time_span,
)

if TYPE_CHECKING:
    from ..predictor import Predictor

# The probability that an enrolled class needs to take the place of a class that was ruled out.
_PLAUSIBLE = 0.2


class Classification(Task):
    """Classifies a video by averaging the ``[classes]`` probabilities of its clips."""

    name, prediction, labelled = 'classification', 'pred_score', 'videos'
    metric = {'type': 'VideoAccuracy'}
    recipe = Recipe('classification.jinja', encoder_template='fine-tuning.jinja', is_default=True)
    stream_policy, rates_windows = 'actions', True

    def answer(self, recording: Recording, predictor: 'Predictor') -> dict[str, Any]:
        video = recording.video
        overall, pieces = self.classify(video, predictor)
        is_one_action = not predictor.is_long(video)
        if is_one_action and self._is_unknown(video, overall['pred_class'], predictor):
            overall['unknown'] = True
        if predictor.reader.split_gap is not None:
            overall['segments'] = [
                {**time_span(recording, *piece), **best_class(scores, predictor.spec.classes)}
                for piece, scores in pieces.items()
            ]
        return overall

    def answer_action(self, video: Video, predictor: 'Predictor', final: bool) -> dict[str, Any]:
        best, _ = self.classify(video, predictor, most_clips=None if final else 1)
        scores = best.pop('pred_scores')
        if not final:
            return best
        if self._is_unknown(video, best['pred_class'], predictor):
            best = self._instead_of(best, scores, predictor)
        return best | {'pred_scores': scores.tolist()}

    def _instead_of(
        self, rejected: dict[str, Any], scores: np.ndarray, predictor: 'Predictor'
    ) -> dict[str, Any]:
        """Answer for motion that is too far from its best class: an enrolled class, or unknown."""
        classes, familiar = predictor.spec.classes, predictor.spec.familiar
        others = np.where(np.arange(len(scores)) == rejected['pred_label'], 0, scores)
        if familiar and others.max() >= _PLAUSIBLE:
            second = best_class(others / others.sum(), classes)
            if second['pred_class'] != NO_ACTION and not familiar.covers(second['pred_class']):
                return second
        return {
            'pred_class': UNKNOWN,
            'pred_label': IGNORE_LABEL,
            'pred_score': float(1 - _idleness(scores, classes)),
            'nearest_class': rejected['pred_class'],
        }

    def _is_unknown(self, video: Video, name: str, predictor: 'Predictor') -> bool:
        if (familiar := predictor.spec.familiar) is None or name == NO_ACTION:
            return False
        measured = {FEATURES: predictor.embed_quickly([video])[0], PLACE: place_of(video)}
        return familiar.is_unknown(name, measured)

    def rate_windows(self, windows: Sequence[Video], predictor: 'Predictor') -> list[WindowRating]:
        scores, completeness = predictor.rate(windows)
        estimates = [None] * len(windows) if completeness is None else completeness.tolist()
        classes = predictor.spec.classes
        guesses = (best_class(own, classes) for own in scores)
        return list(map(WindowRating, guesses, estimates, _idleness(scores, classes).tolist()))

    def classify(
        self, video: Video, predictor: 'Predictor', most_clips: int | None = None
    ) -> tuple[dict[str, Any], dict[tuple[int, int], np.ndarray]]:
        """Classify a video, and each of its pieces between pauses.

        Returns:
            The prediction for the whole video, and each piece's ``[classes]`` probabilities by its
            ``(start, stop)`` frames.
        """
        pieces = {
            piece: self.merge(predictor.predict(video.cut(*piece), most_clips))
            for piece in predictor.reader.pieces(video)
        }
        lengths = [stop - start for start, stop in pieces]
        scores = np.average(list(pieces.values()), axis=0, weights=lengths)
        return {**best_class(scores, predictor.spec.classes), 'pred_scores': scores}, pieces

    def scored_labels(self, samples: Sequence[Sample]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if 'gt_label' in samples[0]:
            yield np.array([samples[0]['gt_label']]), np.array([self.merge(samples).argmax()])

    def caption(self, samples: Iterable[Sample], classes: Sequence[str]) -> str:
        best = best_class(self.merge(samples), classes)
        return f'predicted: {best["pred_class"]}, {best["pred_score"]:.0%}'

    def lines(self, answer: dict[str, Any]) -> Iterator[str]:
        segments = answer.get('segments', [answer])
        # The only piece of a recording repeats its prediction. A lone event within it does not.
        if len(segments) == 1 and math.isclose(segments[0]['pred_score'], answer['pred_score']):
            doubt = ', but unlike the training examples' if answer.get('unknown') else ''
            yield prediction_text(answer) + doubt
        else:
            yield f'{len(segments) or "no"} event{"s" * (len(segments) != 1)}'
            yield from map(segment_line, segments)

    def rows(self, answer: dict[str, Any]) -> Iterator[dict[str, Any]]:
        nothing = {'pred_class': NO_ACTION, 'pred_label': IGNORE_LABEL}
        return map(segment_row, answer.get('segments', [answer]) or [nothing])


def _idleness(scores: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """Return the probability of ``'no action'`` from ``[..., classes]`` probabilities, or 0."""
    return scores[..., [label for label, x in enumerate(classes) if x == NO_ACTION]].sum(axis=-1)
