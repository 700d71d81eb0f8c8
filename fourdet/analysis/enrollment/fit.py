"""Fits some rows of a head's last layer, while preserving its other predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

# Penalties on the change of a row, for features of length 1. They are tried in order until this
# share of the examples is classified correctly, since the strongest such penalty generalises best.
_DECAYS, _LEARNED = (1e-3, 1e-4, 1e-5), 0.8
_STAND_INS_PER_CLASS, _STAND_IN_MARGIN = 16, 4.0
# This share of the mean variance is added to the diagonal of a discriminant's covariance.
_SHRINKAGE = 0.5
# The covariance of the examples is added to that of the other motions with this weight.
_WEIGHT_OF_EXAMPLES = 2.0
# Think of the line from the mean of the other motions (0) to the mean of the examples (1). A new
# class is predicted beyond _BORDER on that line, and its logit grows by _RISE from 0 to 1. The
# border is below 0.5 because the line is fitted to a few examples, and later ones fall short of 1.
_BORDER, _RISE = 0.36, 25.0


class Lesson(NamedTuple):
    """One term of the loss: ``[n, C]`` features, their ``[n, classes]`` targets, and a weight."""

    features: Tensor
    targets: Tensor
    weight: float = 1.0


def with_ones(features: Tensor) -> Tensor:
    """Append a 1 to ``[n, C]`` features, for a layer whose last column is its bias."""
    return F.pad(features, (0, 1), value=1.0)


def stand_ins(layer: Tensor, features: Tensor, labels: Sequence[int]) -> Tensor:
    """Make up features for each of these classes, to stand in for the missing training data.

    Each is one of the given ``[n, C]`` features, moved as little as possible to a place where the
    layer clearly predicts the class.

    Args:
        layer: ``[classes, C + 1]`` weights and biases.
    """
    spread = features[torch.linspace(0, len(features) - 1, _STAND_INS_PER_CLASS).long()]
    wanted = _STAND_IN_MARGIN * torch.eye(len(layer), dtype=layer.dtype)[list(labels), None]
    change = wanted - with_ones(spread) @ layer.T
    weights = layer[:, :-1] - layer[:, :-1].mean(dim=0)  # A shift of all logits changes nothing.
    return (spread + change @ torch.linalg.pinv(weights, rtol=1e-6).T).flatten(0, 1)


def discriminant_row(layer: Tensor, examples: Tensor, others: Tensor) -> Tensor:
    """Compute a new class's ``[C + 1]`` row by linear discriminant analysis.

    The covariance comes from the other motions, because a few examples cannot show how features
    vary between people (Hariharan, Malik and Ramanan, 2012). That of the augmented examples is
    added, so that the row also ignores how they were cut, and how weak their echoes are.

    Args:
        layer: ``[classes, C + 1]`` weights and biases, whose logits the row competes with.
        examples, others: ``[n, C]`` features of the class, and of motions that are not of it.
    """
    covariance, center = torch.cov(others.T), others.mean(dim=0)
    covariance.diagonal().add_(_SHRINKAGE * covariance.diagonal().mean().clamp(min=1e-12))
    covariance += _WEIGHT_OF_EXAMPLES * torch.cov(examples.T, correction=0)
    way = examples.mean(dim=0) - center
    direction = torch.linalg.solve(covariance, way)
    level, rival = ((with_ones(x) @ layer.T).logsumexp(dim=1).median() for x in (others, examples))
    # An existing class may score these examples highly, so rise twice as much as needed to beat it.
    rise = max(_RISE, 2 * float(rival - level) / (1 - _BORDER))
    weights = rise * direction / (direction @ way).clamp(min=1e-12)
    return torch.cat([weights, (level - rise * _BORDER - weights @ center)[None]])


def fit_rows(layer: Tensor, rows: Sequence[int], lessons: Sequence[Lesson]) -> Tensor:
    """Fit these rows of the ``[classes, C + 1]`` layer, and return the new layer.

    Args:
        lessons: One lesson with the examples of each row, followed by those whose predictions
            should not change.
    """
    for decay in _DECAYS:
        fitted = _fit(layer, rows, lessons, decay)
        answers = [(with_ones(x.features) @ fitted.T).argmax(dim=1) for x in lessons[: len(rows)]]
        right = torch.cat([own == row for own, row in zip(answers, rows, strict=True)])
        if right.double().mean() >= _LEARNED:
            break
    return fitted


def _fit(layer: Tensor, rows: Sequence[int], lessons: Sequence[Lesson], decay: float) -> Tensor:
    lessons = [lesson for lesson in lessons if len(lesson.features)]
    length = lessons[0].features.norm(dim=1).mean().clamp(min=1e-6)
    scale = F.pad((1 / length).expand(layer.shape[1] - 1), (0, 1), value=1.0)
    change = torch.zeros_like(layer[list(rows)], requires_grad=True)
    optimizer = torch.optim.LBFGS([change], max_iter=200, line_search_fn='strong_wolfe')

    def changed() -> Tensor:
        return layer.index_add(0, torch.tensor(rows), change * scale)

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = decay * change.square().sum()
        for features, targets, weight in lessons:
            total = total + weight * F.cross_entropy(with_ones(features) @ changed().T, targets)
        total.backward()
        return total.detach()

    optimizer.step(loss)
    return changed().detach()
