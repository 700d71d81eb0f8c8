"""Simulates people in front of a depth camera. It needs no data and no torch.

:func:`invent_action` makes up an :class:`Action`, and :func:`perform` plays it in one person's
style. A :class:`Body` turns those poses into joints and limbs, and a :class:`Camera` records them.

Example:
    >>> rng = np.random.default_rng(0)
    >>> footage = Take.draw(invent_action(rng), rng).record()
    >>> footage.joints.shape == (len(footage.video), len(JOINTS), 3)
    True
"""

from .actions import Action, invent_action, similar_action
from .bodies import JOINTS, Body
from .camera import Camera
from .performances import Performance, perform
from .takes import Footage, Take

__all__ = [
    'JOINTS',
    'Action',
    'Body',
    'Camera',
    'Footage',
    'Performance',
    'Take',
    'invent_action',
    'perform',
    'similar_action',
]
