import pytest

from fourdet.config.recipes import CONFIG_ROOT, shipped_configs
from tests.config.readability import bases_of, broken_rules
from tests.helpers import ROOT


def test_shipped_configs_follow_the_rules():
    tables = set(CONFIG_ROOT.glob('*.py'))  # These files list recipes, but are none themselves.
    paths = [path for path in CONFIG_ROOT.rglob('*.py') if path not in tables]
    paths.append(ROOT / 'examples/plugin/my_parts_pretrain.py')
    assert len(paths) > len(shipped_configs())
    assert {path.name for path in tables} == {'tables.py', 'comparison.py'}
    assert {path: broken for path in paths if (broken := broken_rules(path))} == {}


def test_bases_stand_alone():
    paths = list((CONFIG_ROOT / '_base_').rglob('*.py'))
    assert paths and [path for path in paths if bases_of(path)] == []


@pytest.mark.parametrize(
    'line',
    [
        '_base_.train_dataloader.dataset.pipeline[0].num_frames = 1',
        '_base_.model.backbone.depth = 1',
        "model = _base_.pop('encoder')",
        "_base_.custom_hooks.append(dict(type='QueueHook'))",
        '_base_.custom_hooks += []',
        'del _base_.model.head',
        'steps = _base_.train_dataloader.dataset.pipeline[:2]',
        'for loader in (): pass',
        f"_base_ = '{CONFIG_ROOT.as_posix()}/gats/gats_msr.py'",
    ],
)
def test_what_breaks_the_rules(line, tmp_path):
    (tmp_path / 'config.py').write_text(line, 'utf-8')
    assert broken_rules(tmp_path / 'config.py')
