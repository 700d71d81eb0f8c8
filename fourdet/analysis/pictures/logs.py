"""Reads back the values that training logged."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fourdet.errors import FourdetError
from fourdet.evaluation.probes import UNTRAINED
from fourdet.models.diagnostics import CONTEXT_GAIN, ENCODER_COSINE
from fourdet.visualization.curves import Curve

_LOG = 'vis_data/scalars.json'


def read_curves(work_dir: str | Path) -> dict[str, Curve]:
    """Read the curves of a work directory, or of one run in it, by their logged key.

    A probe's curve has the untrained encoder's score as its ``baseline``. Each later run replaces
    the values from its first iteration onwards, so a resumed training gives one continuous curve.
    """
    folder = Path(work_dir)
    records: list[dict[str, Any]] = []
    for log in [*sorted(folder.glob(f'*/{_LOG}')), *folder.glob(_LOG)]:
        own = list(_records(log))
        if first := next((record for record in own if 'iter' in record), None):
            redone = [n for n, r in enumerate(records) if r.get('iter', -1) >= first['iter']]
            kept = records[: min(redone, default=len(records))]
            # A new training may log at other iterations, so its epoch is checked too.
            restarted = first.get('epoch') == 1 and any(r.get('epoch', 1) > 1 for r in records)
            records = own if restarted else kept + own
    if not records:
        raise FourdetError(f'{folder} has no training log (*/{_LOG}). Give a work directory.')
    by_epoch = any('epoch' in record for record in records)
    curves: dict[str, Curve] = {}
    for record in records:
        unit = 'epoch' if by_epoch and 'iter' not in record else 'iteration'
        for key, value in record.items():
            is_metric = 'iter' in record or key not in ('time', 'data_time')
            if is_metric and key not in ('epoch', 'iter', 'step') and type(value) in (int, float):
                curves.setdefault(key, Curve(unit, {})).values[record['step']] = value
    for key in [key for key in curves if key + UNTRAINED in curves]:
        *_, baseline = curves.pop(key + UNTRAINED).values.values()
        curves[key] = curves[key]._replace(baseline=baseline)
    return curves


def choose_curves(
    runs: dict[str, dict[str, Curve]], keys: Sequence[str] | None
) -> dict[str, dict[str, Curve]]:
    """Keep only these keys of each run, or by default its losses, diagnostics and scores."""
    logged = list(dict.fromkeys(key for curves in runs.values() for key in curves))
    if unknown := [key for key in keys or () if key not in logged]:
        raise FourdetError(
            f'The log has no key {unknown[0]!r}. Choose --keys from {", ".join(logged)}.'
        )
    losses = [key for key in logged if 'loss' in key]
    scores = [k for k in logged if '/' in k and not k.endswith(('/videos', '_published'))]
    diagnostics = [key for key in logged if key.startswith((CONTEXT_GAIN, ENCODER_COSINE))]
    keys = keys or (['loss'] if len(losses) == 2 else losses) + diagnostics + scores or logged
    return {name: {k: curves[k] for k in keys if k in curves} for name, curves in runs.items()}


def _records(log: Path) -> Iterator[dict[str, Any]]:
    for line in log.read_bytes().splitlines():
        with suppress(ValueError):  # A run that was killed leaves half a line.
            if isinstance(record := json.loads(line), dict) and 'step' in record:
                yield record
