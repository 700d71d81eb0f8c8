"""Finds the recipes that come with the package. It imports neither MMEngine nor torch."""

import difflib
from pathlib import Path

from fourdet.errors import FourdetError

# The configs are inside the package when it is installed, and next to it in a clone.
_PACKAGE = Path(__file__).resolve().parents[1]
CONFIG_ROOT = (_PACKAGE if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent) / 'configs'


def shipped_configs() -> dict[str, Path]:
    """The recipes that come with the package, by names such as ``uni4d/p4t_msr_pretrain``."""
    paths = sorted(CONFIG_ROOT.glob('[!_]*/**/*.py'))
    return {path.relative_to(CONFIG_ROOT).with_suffix('').as_posix(): path for path in paths}


def find_shipped(config: str | Path) -> Path:
    """The file of a shipped recipe, or an error that suggests similar names."""
    shipped = shipped_configs()
    name = str(config).removeprefix('configs/').removesuffix('.py')
    if name not in shipped:
        near = [full for full in shipped if full.endswith(f'/{name}')]
        near = near or difflib.get_close_matches(name, shipped, cutoff=0.3)
        advice = f'Did you mean {" or ".join(near)}?' if near else f'They are in {CONFIG_ROOT}.'
        raise FourdetError(f'{config} is neither a file nor a shipped recipe. {advice}')
    return shipped[name]


def cpu_sized_recipe(config: Path) -> str | None:
    """The name of a shipped recipe's ``-tiny`` counterpart, if it has one."""
    return _sibling_recipe(config, config.stem.replace('_', '-tiny_', 1))


def fine_tuning_recipe(config: Path) -> str | None:
    """The name of the recipe that fine-tunes a shipped pre-training's encoder, if there is one."""
    return _sibling_recipe(config, config.stem.replace('_pretrain', '_finetune'))


def _sibling_recipe(config: Path, stem: str) -> str | None:
    ending = f'/{config.resolve().parent.name}/{stem}'
    names = [] if stem == config.stem else shipped_configs()
    return next((name for name in names if f'/{name}'.endswith(ending)), None)
