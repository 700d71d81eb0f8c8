"""How much a file may ask for. Readers check here before they allocate."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from fourdet.errors import FourdetError

_LIMITS = {
    'POINTS': (20_000_000, 'points a frame'),
    'FRAMES': (2_000_000, 'frames'),
    'FILE_BYTES': (200_000_000_000, 'bytes'),
    'UNPACKED_BYTES': (16_000_000_000, 'bytes unpacked'),
}
# Deflate packs at most 1,032 to 1, and the other codecs that we read do no better on real data.
_BEST_PACKING = 1100


def check_limit(
    name: Literal['POINTS', 'FRAMES', 'FILE_BYTES', 'UNPACKED_BYTES'], amount: int
) -> None:
    """Refuse an amount above its limit, which ``$FOURDET_MAX_<name>`` replaces."""
    (default, unit), variable = _LIMITS[name], f'FOURDET_MAX_{name}'
    try:
        limit = float(os.environ.get(variable) or default)
    except ValueError:
        raise FourdetError(f'{variable} must be a number, not {os.environ[variable]!r}.') from None
    if amount > limit:
        raise ValueError(
            f'it has {amount:,} {unit}, and the limit is {limit:,.0f}, which {variable} raises'
        )


def check_held(claimed: int, held: int, packed: bool = False) -> None:
    """Refuse a header that claims more bytes than the ``held`` ones can be or unpack to."""
    if not 0 <= claimed <= held * (_BEST_PACKING if packed else 1):
        raise ValueError(
            f'it is truncated or damaged: its header claims {claimed:,} bytes, and it has {held:,}'
        )


def check_claim(claimed: int, held: int, packed: bool = False) -> None:
    """:func:`check_held`, for bytes that will all be in memory at once."""
    check_held(claimed, held, packed)
    check_limit('UNPACKED_BYTES', claimed)


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Turn the many ways in which a format's library fails into one ``ValueError``."""
    try:
        yield
    except Exception as error:
        cause = ' '.join(f'{type(error).__name__}: {error}'.split())[:200]
        raise ValueError(f'it is truncated or damaged, or is no {kind} ({cause})') from error
