"""The parts of a :class:`StreamingRecognizer`. Importing this registers the shipped policies."""

from . import actions, points, segments
from .policy import Answer, Policy, find_policy

__all__ = ['Answer', 'Policy', 'actions', 'find_policy', 'points', 'segments']
