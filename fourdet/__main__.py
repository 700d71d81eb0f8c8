"""``python -m fourdet`` is the ``fourdet`` command."""

import sys

from fourdet.cli import main

if __name__ == '__main__':
    sys.exit(main())
