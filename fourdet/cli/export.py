"""Export a checkpoint to ONNX, sampling and tubes included."""

import argparse
from pathlib import Path

from .common import add_checkpoint_arguments, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument('--out', metavar='FILE.onnx', help="(the checkpoint's name, with .onnx)")
    parser.add_argument('--frames', type=positive, help='of a clip (as in the test pipeline)')
    parser.add_argument('--points', type=positive, help='of a frame (as in the test pipeline)')
    parser.add_argument(
        '--batch-size', type=positive, help='fix it, for a graph with no loop (any)'
    )
    parser.add_argument(
        '--scene',
        action=argparse.BooleanOptionalAction,
        help='the file then finds the subjects of whole views by default (as the checkpoint does)',
    )


def run(args: argparse.Namespace) -> None:
    from fourdet.apis import export_onnx

    source = Path(args.checkpoint).expanduser()
    out = args.out or f'{source.resolve().name if source.is_dir() else source.stem}.onnx'
    difference = export_onnx(
        args.checkpoint,
        out,
        args.frames,
        args.points,
        args.batch_size,
        args.imports,
        scene=args.scene,
    )
    print(f'Wrote {out}. On a trial clip, ONNX Runtime is within {difference:.0e} of PyTorch.')
