"""Strip a checkpoint of its training state, and put the date and a hash in its name."""

import argparse

from .common import CHECKPOINT_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', help=CHECKPOINT_HELP)
    parser.add_argument('destination', help='NAME.pth, which becomes NAME_<date>-<hash>.pth')


def run(args: argparse.Namespace) -> None:
    from fourdet.apis.checkpoints import publish_checkpoint

    print(publish_checkpoint(args.checkpoint, args.destination))
