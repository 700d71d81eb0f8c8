import importlib
import json
import re

import pytest

from tests.helpers import ROOT
from tests.surface import PACKAGES, SNAPSHOT, breaks, parameters, surface


def test_nothing_public_is_removed_or_goes_unrecorded():
    recorded, current = json.loads(SNAPSHOT.read_text()), surface()
    assert breaks(recorded, current) == []
    assert current == recorded, 'Record the additions, for good: python -m tests.surface'


@pytest.mark.parametrize(
    ('changed', 'is_break'),
    [
        (lambda a, b=1, c=2: 0, False),
        (lambda a=0, b=1: 0, False),
        (lambda a: 0, True),
        (lambda a, b=2: 0, True),
        (lambda a, renamed=1: 0, True),
        (lambda a, c=2, b=1: 0, True),
        (lambda a, b=1, *, c: 0, True),
        (None, True),
    ],
)
def test_what_counts_as_a_break(changed, is_break):
    current = {'f': parameters(changed)} if changed else {}
    assert bool(breaks({'f': parameters(lambda a, b=1: 0)}, current)) == is_break


def test_the_api_page_names_every_export_and_command():
    named = set(re.findall(r'[\w-]+', (ROOT / 'docs/api.md').read_text()))
    exports = {n for name in PACKAGES for n in importlib.import_module(f'fourdet.{name}').__all__}
    commands = {name.split()[1] for name in surface() if name.startswith('fourdet ')}
    assert (exports | commands) - named == set()
