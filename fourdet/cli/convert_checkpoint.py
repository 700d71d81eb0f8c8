"""Convert a checkpoint that was saved by a paper's original code to fourdet's format."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('source', help='the checkpoint to convert')
    parser.add_argument('destination', help='the .pth file to write')


def run(args: argparse.Namespace) -> None:
    from fourdet.apis import convert_checkpoint

    model = convert_checkpoint(args.source, args.destination)
    parts = ', '.join(model[part]['type'] for part in ('embedder', 'backbone', 'head'))
    print(f'Wrote {args.destination}: {parts}, with {model["head"]["num_classes"]} classes.')
