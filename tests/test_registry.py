import subprocess
import sys

import pytest

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS, build_part

# The plugin comes first, before anything has imported fourdet's part of the same name.
PLUGIN = """
import pytest
from fourdet.registry import TRANSFORMS

class BlockMask:
    pass

with pytest.raises(KeyError, match='BlockMask'):
    TRANSFORMS.register_module(module=BlockMask)
TRANSFORMS.register_module(module=BlockMask, force=True)
import fourdet.models
print(type(TRANSFORMS.build(dict(type='BlockMask'))).__module__)
"""


@pytest.mark.slow
def test_a_plugin_replaces_a_shipped_part_only_by_force():
    done = subprocess.run([sys.executable, '-c', PLUGIN], capture_output=True, text=True)
    assert done.stdout.split() == ['__main__'], done.stderr


def test_two_plugins_cannot_share_a_name(monkeypatch):
    monkeypatch.setitem(TRANSFORMS.module_dict, 'Mine', type('Mine', (), {}))
    with pytest.raises(KeyError, match='already registered'):
        TRANSFORMS.register_module(module=type('Mine', (), {}))


def test_an_argument_for_a_part_without_any_is_the_configs_fault():
    with pytest.raises(FourdetError, match='takes no arguments'):
        build_part(TRANSFORMS, {'type': type('Mine', (), {}), 'amount': 1})
