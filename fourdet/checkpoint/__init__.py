"""The checkpoint format: tensors and plain values, so that opening one never runs code.

A checkpoint is a dict with ``state_dict`` and ``meta``. ``meta`` holds ``format_version``, the
``model`` and ``test_pipeline`` configs with every argument written out, and the ``classes``.
Training adds its own state.
"""

from fourdet.spec.upgrade import FORMAT_VERSION

from .describe import describe
from .format import read_checkpoint, to_builtins
from .sources import read_data, require_file
from .stored_config import build_on_meta_device, check_stored_config
from .weights import load_weights, mismatches, require_fit

__all__ = [
    'FORMAT_VERSION',
    'check_stored_config',
    'describe',
    'load_weights',
    'mismatches',
    'build_on_meta_device',
    'to_builtins',
    'read_checkpoint',
    'read_data',
    'require_file',
    'require_fit',
]
