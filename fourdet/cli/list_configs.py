"""List the recipes that come with fourdet."""

import argparse
from fnmatch import fnmatch

from fourdet.errors import FourdetError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'pattern',
        nargs='?',
        default='',
        help="list only the names that contain this, such as 'tiny*msr'",
    )


def run(args: argparse.Namespace) -> None:
    from fourdet.config.recipes import shipped_configs

    names = [name for name in shipped_configs() if fnmatch(name, f'*{args.pattern.lower()}*')]
    if not names:
        raise FourdetError(
            f"No recipe's name contains {args.pattern!r}. Leave out the pattern to list them all."
        )
    print('\n'.join(names))
