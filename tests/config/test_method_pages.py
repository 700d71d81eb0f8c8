"""The README in each folder of configs/."""

import runpy
from collections import Counter

from fourdet.analysis.reproduce.tables import read_tables
from fourdet.config.recipes import shipped_configs
from tests.helpers import ROOT

FOLDERS = sorted({name.split('/')[0] for name in shipped_configs()})
PAGES = [ROOT / 'configs' / folder / 'README.md' for folder in FOLDERS]


def test_each_method_is_cited():
    without_paper = [
        page.parent.name for page in PAGES if '```bibtex' not in page.read_text('utf-8')
    ]
    assert without_paper == ['demo', 'people', 'uni4d_plus']


def test_each_measured_row_stands_once():
    tool, tables = runpy.run_path(str(ROOT / 'tools/write_results.py')), read_tables()
    shown = Counter(
        (name, label)
        for page in tool['pages']()
        for _, names, folder, _ in tool['MARKED'].findall(page.read_text('utf-8'))
        for name in names.split()
        for label in tool['rows_in'](tables[name], folder).rows
    )
    assert shown == {(name, label): 1 for name, table in tables.items() for label in table.rows}
