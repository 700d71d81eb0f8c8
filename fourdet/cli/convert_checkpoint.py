"""Convert a checkpoint that was saved by a paper's original code to fourdet's format."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('source', help='the checkpoint to convert')
    parser.add_argument('destination', help='the .pth file to write')


def run(args: argparse.Namespace) -> None:
    from fourdet.apis import convert_checkpoint

    model = convert_checkpoint(args.source, args.destination)
    print(
        f'Wrote {args.destination}: {model["backbone"]["type"]} with {model["head"]["type"]}, '
        f'{model["head"]["num_classes"]} classes.'
    )
