"""Write a copy of a checkpoint for sharing, without the optimiser and other training state."""

import argparse

from .common import CHECKPOINT_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', help=CHECKPOINT_HELP)
    parser.add_argument(
        'destination', help='the file to write. NAME.pth is saved as NAME_<date>-<hash>.pth'
    )


def run(args: argparse.Namespace) -> None:
    from fourdet.apis.checkpoints import publish_checkpoint

    print(publish_checkpoint(args.checkpoint, args.destination))
