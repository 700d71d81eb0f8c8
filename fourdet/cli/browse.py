"""Draw a clip as it was recorded and as the model sees it, with its anchors, tubes and mask.

With --scene, draw the subjects that are found in a whole recording instead.
"""

import argparse
from pathlib import Path

from fourdet.errors import FourdetError

from .common import (
    add_clip_arguments,
    add_data_arguments,
    add_reader_arguments,
    data_config_from,
    reader_settings_from,
)
from .inputs import add_scene_arguments

_CONFIG_SUFFIXES = ('.py', '.json', '.yaml', '.yml')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument(
        '--split',
        choices=['train', 'val', 'test'],
        default='train',
        help='the split whose videos and pipeline are shown (default: train)',
    )
    add_clip_arguments(parser, 'browse')
    add_scene_arguments(parser, 'and draw them. You may then give a recording instead of a config')
    add_reader_arguments(parser, 'These apply only if you give a recording instead of a config.')


def run(args: argparse.Namespace) -> None:
    from fourdet.runtime.subjects import scene_settings

    is_scene = scene_settings(args.scene, empty_scene=args.empty_scene) is not None
    path = Path(args.config).expanduser()
    if is_scene and path.exists() and path.suffix not in _CONFIG_SUFFIXES:
        _browse_recording(path, args)
    elif reader_settings_from(args):
        raise FourdetError(
            f'{args.config} is read as a config, but reading options apply only to a recording '
            "with --scene. To change a config's reader, use --cfg-options."
        )
    else:
        _browse_config(args, is_scene)
    print(f'Wrote {args.out}')


def _browse_config(args: argparse.Namespace, is_scene: bool) -> None:
    from fourdet.analysis.pictures.browse import browse_dataset, browse_scene

    cfg = data_config_from(args)
    choices = {key: getattr(args, key) for key in ('split', 'video', 'vertical')}
    if is_scene:
        browse_scene(cfg, args.out, empty_scene=args.empty_scene, **choices)
    else:
        browse_dataset(cfg, args.out, clip=args.clip, **choices)


def _browse_recording(path: Path, args: argparse.Namespace) -> None:
    from fourdet.analysis.pictures.scene import draw_scene
    from fourdet.io import RecordingReader
    from fourdet.runtime.subjects import SceneStage
    from fourdet.scene import SceneSettings

    reader = RecordingReader.from_settings(reader_settings_from(args))
    stage, recording = SceneStage(SceneSettings(), reader, args.empty_scene), reader.read(path)
    draw_scene(stage, recording, [args.out], title=args.config, labels={}, vertical=args.vertical)
