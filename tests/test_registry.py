import subprocess
import sys

import pytest

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS, build_part
from fourdet.transforms import register_step

# The plugin comes first, before anything has imported fourdet's part of the same name.
PLUGIN = """
import pytest
from fourdet.transforms import register_step

@register_step(force=True)
class PackClip:
    pass

from fourdet.registry import TRANSFORMS

class BlockMask:
    pass

with pytest.raises(KeyError, match='BlockMask'):
    TRANSFORMS.register_module(module=BlockMask)
TRANSFORMS.register_module(module=BlockMask, force=True)
import fourdet.models
for name in ('BlockMask', 'PackClip'):
    print(type(TRANSFORMS.build(dict(type=name))).__module__)
"""


@pytest.mark.slow
def test_a_plugin_replaces_a_shipped_part_only_by_force():
    done = subprocess.run([sys.executable, '-c', PLUGIN], capture_output=True, text=True)
    assert done.stdout.split() == ['__main__'] * 2, done.stderr


def test_two_plugins_cannot_share_a_name(monkeypatch):
    monkeypatch.setitem(TRANSFORMS.module_dict, 'Mine', type('Mine', (), {}))
    with pytest.raises(KeyError, match='Mine'):
        TRANSFORMS.register_module(module=type('Mine', (), {}))
    with pytest.raises(KeyError, match='Mine'):
        register_step(type('Mine', (), {}))


def test_register_step_replaces_a_step_only_by_force(monkeypatch):
    shipped, own = TRANSFORMS.module_dict['RandomFlip'], type('RandomFlip', (), {})
    monkeypatch.setitem(TRANSFORMS.module_dict, 'RandomFlip', shipped)
    monkeypatch.setattr('fourdet.transforms.step.FORCED_STEPS', set())
    with pytest.raises(KeyError, match='RandomFlip.*force=True'):
        register_step(own)
    assert TRANSFORMS.get('RandomFlip') is shipped
    assert register_step(force=True)(own) is TRANSFORMS.get('RandomFlip') is own


def test_an_argument_for_a_part_without_any_is_the_configs_fault():
    with pytest.raises(FourdetError, match='amount'):
        build_part(TRANSFORMS, {'type': type('Mine', (), {}), 'amount': 1})
