import subprocess
import sys

import pytest

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS, build_part

# A plugin may have had this name before fourdet did.
PLUGIN = """
from fourdet.registry import TRANSFORMS

@TRANSFORMS.register_module()
class RandomShear:
    pass
"""
SHIPPED = 'import fourdet.transforms\n'


@pytest.mark.parametrize('code', [PLUGIN + SHIPPED, SHIPPED + PLUGIN], ids=['before', 'after'])
def test_a_plugin_keeps_a_name_that_fourdet_also_has(code):
    code += "print(type(TRANSFORMS.build(dict(type='RandomShear'))).__module__)"
    done = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)
    assert done.stdout.split() == ['__main__'], done.stderr
    assert "A plugin's RandomShear takes the place" in done.stderr


def test_two_plugins_cannot_share_a_name(monkeypatch):
    monkeypatch.setitem(TRANSFORMS.module_dict, 'Mine', type('Mine', (), {}))
    with pytest.raises(KeyError, match='already registered'):
        TRANSFORMS.register_module(module=type('Mine', (), {}))


def test_an_argument_for_a_part_without_any_is_the_configs_fault():
    with pytest.raises(FourdetError, match='takes no arguments'):
        build_part(TRANSFORMS, {'type': type('Mine', (), {}), 'amount': 1})
