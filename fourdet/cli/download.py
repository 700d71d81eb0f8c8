"""Download a dataset, or show where to get it. Without a name, list the datasets."""

import argparse
import os
import textwrap
from pathlib import Path

from fourdet.errors import FourdetError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('name', nargs='?', help='a dataset, such as msr_action3d')
    parser.add_argument(
        '--data-root',
        help="the folder in which to create the dataset's folder (default: $FOURDET_DATA, or data)",
    )
    parser.add_argument(
        '--url',
        help='download the zip file from here (default: $FOURDET_MIRROR/<name>.zip, or GitHub)',
    )


def run(args: argparse.Namespace) -> None:
    from fourdet.datasets.download import download, find_fault, holds_files
    from fourdet.datasets.origins import ORIGINS, default_folder, find_name

    if args.name is None:
        return _list_datasets()
    name = find_name(args.name)
    origin, target = ORIGINS[name], default_folder(name)
    if args.data_root:
        root = Path(args.data_root).expanduser()
        target = root if root.name == name else root / name
    print(f'{origin.title} ({origin.authors})')
    _show('Page', origin.page)
    _show('Terms', origin.terms)
    if (repository := origin.repository) is None:
        _show('Files', origin.by_hand)
        raise FourdetError(
            f'fourdet cannot download {origin.title} for you. Get these files and put them in '
            f'{target}. You do not need to unpack zip or tar files.'
        )

    if holds_files(target):
        if fault := find_fault(repository, target):
            raise FourdetError(
                f'{target} already exists and {fault}. It was left as it is. To download '
                f'{origin.title}, move that folder away or choose another with --data-root.'
            )
        return print(f'{target} already holds {origin.title}. There is nothing to download.')

    mirror = os.environ.get('FOURDET_MIRROR')
    url = args.url or (f'{mirror.rstrip("/")}/{name}.zip' if mirror else repository.url)
    whose = "The authors' repository" if repository.official else 'An unofficial copy at'
    _show('Source', f'{whose} github.com/{repository.name} ({repository.size})')
    _show('Address', url)
    try:
        download(repository, url, target.resolve())
    except KeyboardInterrupt:
        print('Stopped, and nothing was kept. Run the same command to start again.')
        raise
    if repository.sha256:
        _show('Checked', 'The SHA-256 checksum of the files matches.')
    else:
        _show(
            'Checked',
            "Only the number of files and the archive's own CRCs. fourdet has no "
            'checksum for this dataset.',
        )
    advice = f' Give --data-root {target} to use it.' if target != default_folder(name) else ''
    print(f'{origin.title} is in {target}.{advice}')


def _show(label: str, text: str) -> None:
    lines = textwrap.wrap(text, 88, break_long_words=False, break_on_hyphens=False)
    print(f'  {label + ":":9}' + f'\n{"":11}'.join(lines), flush=True)


def _list_datasets() -> None:
    from fourdet.datasets.origins import ORIGINS, default_folder

    for name, origin in ORIGINS.items():
        way = 'download it yourself from the official page'
        if repository := origin.repository:
            whose = "the authors' copy" if repository.official else 'an unofficial copy'
            way = f'fourdet downloads {whose} ({repository.size})'
        print(f'{name:15}{origin.title:15}{way}')
    print(
        f'\n`fourdet download NAME` puts a dataset in {default_folder("NAME")}, or explains how to '
        'get it.'
    )
