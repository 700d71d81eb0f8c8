"""Runs a command from this checkout, or says how to set up an environment for it."""

import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NEEDED = ('torch', 'mmengine', 'numba', 'scipy', 'sklearn', 'pandas', 'matplotlib', 'rich')


def run(command: str) -> None:
    """Run ``fourdet COMMAND`` with this script's arguments, and exit with its status."""
    sys.path[0] = str(ROOT)  # In place of tools/, whose test.py would hide Python's own module.
    if missing := [name for name in NEEDED if find_spec(name) is None]:
        sys.exit(
            f'error: fourdet is not set up for this Python, which lacks {", ".join(missing)}.\n'
            f'In {ROOT}, run one of these, and then this command again:\n'
            '  source tools/environment.sh   # creates .venv, installs fourdet and activates it\n'
            '  pip install -e .              # installs into the environment that you are using'
        )
    from fourdet.cli import main

    sys.exit(main([command, *sys.argv[1:]]))
