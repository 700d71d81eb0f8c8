"""The arguments of the commands that draw."""

import argparse


def add_vertical_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--vertical',
        choices=[f'{axis}-{way}' for axis in 'xyz' for way in ('up', 'down')],
        help='how to stand the points up in a picture (a guess from the data)',
    )


def add_video_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--video', metavar='NAME', help='a name, or a number from 0 (0)')


def add_clip_arguments(parser: argparse.ArgumentParser, name: str) -> None:
    """Those of a picture of one clip, which by default goes to ``<name>.png``."""
    add_video_argument(parser)
    parser.add_argument('--clip', type=int, help="of the video's clips, from 0 (the middle one)")
    add_vertical_argument(parser)
    add_out_argument(parser, name, '.png, .svg, .pdf, .gif, or .html for a player')


def add_out_argument(
    parser: argparse.ArgumentParser, name: str, formats: str = '.png, .svg or .pdf'
) -> None:
    parser.add_argument(
        '--out', metavar='FILE', default=f'{name}.png', help=f'{formats} ({name}.png)'
    )
