"""Plot a model's predictions on the test split, or the curves of a training run."""

import argparse

from .common import (
    CHECKPOINT_HELP,
    add_clip_arguments,
    add_data_arguments,
    add_out_argument,
    add_video_argument,
    data_config_from,
)

_OF_A_CLIP = {
    'reconstruction': 'the masked input beside its reconstruction (pre-training)',
    'attention': "the attention that each anchor receives in the backbone's last block",
    'segmentation': 'the input with its true and predicted labels (semantic segmentation)',
}
_KINDS = {
    **_OF_A_CLIP,
    'timeline': 'the true and the predicted action of each frame (action segmentation)',
    'confusion': 'the confusion matrix of videos, frames or points',
    'tsne': "the t-SNE of the videos' features (classification, pre-training)",
    'curves': 'the losses and validation scores of one or more runs',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest='kind', required=True)
    for name, meaning in _KINDS.items():
        kind = kinds.add_parser(name, help=meaning, description=f'Draw {meaning}.')
        if name == 'curves':
            kind.add_argument(
                'work_dirs', nargs='+', metavar='work_dir', help='the work directory of a run'
            )
            kind.add_argument(
                '--keys',
                nargs='+',
                metavar='KEY',
                help='the logged values to plot, such as loss or lr (default: losses and scores)',
            )
        else:
            add_data_arguments(kind)
            kind.add_argument('checkpoint', help=CHECKPOINT_HELP)
        if name == 'timeline':
            add_video_argument(kind)
        (add_clip_arguments if name in _OF_A_CLIP else add_out_argument)(kind, name)


def run(args: argparse.Namespace) -> None:
    from fourdet.visualization.canvas import CHART_SUFFIXES, require_suffix
    from fourdet.visualization.clips import CLIP_SUFFIXES

    require_suffix(args.out, CLIP_SUFFIXES if args.kind in _OF_A_CLIP else CHART_SUFFIXES)
    (_draw_curves if args.kind == 'curves' else _draw_predictions)(args)
    print(f'Wrote {args.out}')


def _draw_curves(args: argparse.Namespace) -> None:
    from fourdet.analysis.pictures.logs import choose_curves, read_curves
    from fourdet.visualization.curves import plot_curves

    runs = {folder: read_curves(folder) for folder in args.work_dirs}
    plot_curves(choose_curves(runs, args.keys), args.out)


def _draw_predictions(args: argparse.Namespace) -> None:
    from fourdet.analysis.pictures.predictions import open_pictures
    from fourdet.analysis.pictures.shown_clip import find_video

    vertical, is_score = getattr(args, 'vertical', None), args.kind == 'confusion'
    with open_pictures(data_config_from(args), args.checkpoint, vertical, is_score) as pictures:
        draw = getattr(pictures, args.kind)
        if args.kind in _OF_A_CLIP:
            draw(pictures.clip(args.video, args.clip), args.out)
        elif args.kind == 'timeline':
            draw(find_video(pictures.dataset, args.video), args.out)
        else:
            draw(args.out)
