"""Sensors and replayed recordings, fed to a stream as their frames come. It needs no torch."""

from .session import LiveSession
from .source import LiveSource, Replay, open_source, register_source
from .ti_mmwave import TIMmWave

__all__ = ['LiveSession', 'LiveSource', 'Replay', 'TIMmWave', 'open_source', 'register_source']
