"""Connects sensors and replayed recordings to a stream. Nothing here needs torch."""

from .feed import Driver, EventFeed
from .session import LiveSession
from .source import LiveSource, Replay, open_source, register_source
from .ti_mmwave import TIMmWave

__all__ = [
    'Driver',
    'EventFeed',
    'LiveSession',
    'LiveSource',
    'Replay',
    'TIMmWave',
    'open_source',
    'register_source',
]
