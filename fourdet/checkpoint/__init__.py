"""Finds, reads and writes checkpoints.

A checkpoint holds only tensors and plain values, so opening one never runs code. The file is a dict
with ``state_dict``, ``meta`` and any training state. The rest of fourdet sees it as a
:class:`Checkpoint`, and never reads ``meta`` itself.
"""

from fourdet.spec.upgrade import FORMAT_VERSION

from .description import describe_model
from .format import Checkpoint, TrainingState, read_checkpoint, read_contents, to_builtins
from .load import load_weights, mismatches, require_fit
from .sources import read_data, require_file
from .stored_config import build_stored_model, check_stored_config

__all__ = [
    'FORMAT_VERSION',
    'Checkpoint',
    'TrainingState',
    'build_stored_model',
    'check_stored_config',
    'describe_model',
    'load_weights',
    'mismatches',
    'read_checkpoint',
    'read_contents',
    'read_data',
    'require_file',
    'require_fit',
    'to_builtins',
]
