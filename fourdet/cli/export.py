"""Export a checkpoint to ONNX. The graph includes the sampling of anchors and tubes."""

import argparse
from pathlib import Path

from .common import add_checkpoint_arguments, add_clip_size_arguments, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument(
        '--out',
        metavar='FILE.onnx',
        help="the file to write (default: the checkpoint's name with .onnx)",
    )
    add_clip_size_arguments(parser, 'as in the test pipeline')
    parser.add_argument(
        '--batch-size',
        type=positive,
        help='fix the batch size, which gives a graph without loops (default: any size works)',
    )
    parser.add_argument(
        '--scene',
        action=argparse.BooleanOptionalAction,
        help="make the exported model look for subjects in a sensor's whole view by default "
        '(default: as the checkpoint does)',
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
