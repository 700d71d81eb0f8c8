"""``fourdet test``, from a checkout."""

import sys
from pathlib import Path

if __name__ == '__main__':
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from fourdet.cli import main

    sys.exit(main(['test', *sys.argv[1:]]))
