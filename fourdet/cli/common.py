"""The arguments that several commands share."""

import argparse
import json
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from fourdet.errors import FourdetError

LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')
CHECKPOINT_HELP = 'a file, a work directory, an http(s) URL, or the name of shipped weights'
_LONGEST_LINE = 100


class _ConfigOptions(argparse.Action):
    """MMEngine's ``DictAction``, imported late since MMEngine imports torch."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        from mmengine.config import DictAction

        for pair in values:
            if '=' not in pair:
                parser.error(f'--cfg-options takes KEY=VALUE with no space around =, got {pair!r}')
        DictAction(self.option_strings, self.dest)(parser, namespace, values)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """Those of a command that reads a config and its data, and runs no model."""
    parser.add_argument('config', help='a config file, or a name such as uni4d/p4t_msr_pretrain')
    parser.add_argument(
        '--data-root', help="the dataset's folder, its parent, or a zip or tar (data/<dataset>)"
    )
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=_ConfigOptions,
        metavar='KEY=VALUE',
        help='override config values, such as train_cfg.max_epochs=10 or "a.b=[1,2]"',
    )


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument('--work-dir', help='for logs and checkpoints (work_dirs/<config name>)')
    parser.add_argument(
        '--amp',
        action=argparse.BooleanOptionalAction,
        help='training uses bf16 where the device has it. --no-amp keeps float32. --amp also tests '
        'in mixed precision, and uses fp16 on older GPUs',
    )
    add_verbose_argument(parser)
    parser.add_argument('--device', help='cpu, cuda or cuda:N (a GPU if there is one)')
    parser.add_argument('--compile', action='store_true', help='use torch.compile')
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local_rank', '--local-rank', type=int, default=0, help=argparse.SUPPRESS)


def add_verbose_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--verbose', action='store_true', help='print the whole log')


def add_checkpoint_arguments(parser: argparse.ArgumentParser) -> None:
    """Those of a command that builds a model from its checkpoint alone."""
    parser.add_argument('checkpoint', help=CHECKPOINT_HELP)
    parser.add_argument(
        '--import',
        dest='imports',
        action='append',
        default=[],
        metavar='MODULE',
        help='a plugin that the model needs; a checkpoint imports nothing by itself',
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'must be a whole number above 0, got {text!r}')
    return int(text)


def listed(kind: type) -> Callable[[str], list]:
    """An argument type for ``a,b,c``."""

    def comma_separated(text: str) -> list:
        return [kind(item.strip()) for item in text.split(',') if item.strip()]

    return comma_separated


_READER_ARGUMENTS: dict[str, tuple[Any, str, str]] = {
    'fps': (float, 'RATE', 'the frame rate, for data without times'),
    'intrinsics': (listed(float), 'FX,FY,CX,CY', "the depth camera's, in pixels"),
    'split_gap': (float, 'FRAMES', 'cut a recording at each pause of more than so many frames'),
    'channels': (listed(str), 'A,B', 'the columns beside xyz that the model gets'),
    'bounds': (listed(float), 'XMIN,XMAX,YMIN,YMAX,ZMIN,ZMAX', 'keep only points in this box'),
    'topic': (str, 'TOPIC', 'the clouds or depth images to take from a ROS bag'),
    'bin_columns': (int, 'N', 'the floats of a point in a .bin file (4)'),
    'key': (str, 'NAME', 'the array to take from a file that has several'),
    'bin_dtype': (str, 'TYPE', 'of the numbers in a .bin file: float32 or float64'),
    'layout': (str.upper, 'AXES', 'of an array, such as TNC (time, points, columns) or HWT'),
    'columns': (listed(str), 'A,B', 'the names of columns that have none, such as frame,_,x,y,z'),
    'decimal': (str, 'MARK', "a table's decimal mark, . or , where the other groups thousands"),
    'frame_column': (str, 'NAME', "what numbers a table's frames, or 'file' if a file is one"),
    'frame_seconds': (float, 'SECONDS', 'cut a table of points with their own times into frames'),
    'row_order': (str, 'ORDER', "where a table's frames go back: sort its rows, or keep them"),
    'time_unit': (str, 'UNIT', 'of times that state none: s, ms, us, ns, min or day'),
    'unit': (str, 'UNIT', 'convert coordinates that state their unit to this one, such as m'),
    'scale': (float, 'FACTOR', 'multiply all coordinates, as by 0.001 from mm to m'),
    'axes': (listed(str), 'X,Y,Z', "the input's axes that become x, y and z, as in --axes=-y,-z,x"),
    'pose_scale': (float, 'FACTOR', "multiply the poses' positions, into the points' unit"),
    'invalid': (listed(float), 'A,B', 'further depths, or values of x, y and z, that mean none'),
}
_READER_SWITCHES = {
    'poses': "move frames by the sensor's poses",
    'nominal_calibration': "where calib.txt has no Tr, assume the mounting of KITTI's car",
    'keep_origin': 'take points at (0, 0, 0) for measurements',
}


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    for name, meaning in ('include', 'take only'), ('exclude', 'leave out'):
        parser.add_argument(
            f'--{name}',
            type=listed(str),
            action='extend',
            default=[],
            metavar='GLOB,GLOB',
            help=f"{meaning} the recordings or folders that match, such as '*.csv' or 'day2/p1*'",
        )


def add_reader_arguments(parser: argparse.ArgumentParser, description: str) -> None:
    """Those that say how recordings are read."""
    group = parser.add_argument_group('reading', description)
    for name, (kind, metavar, meaning) in _READER_ARGUMENTS.items():
        group.add_argument(f'--{name.replace("_", "-")}', type=kind, metavar=metavar, help=meaning)
    for name, meaning in _READER_SWITCHES.items():
        flag = f'--{name.replace("_", "-")}'
        group.add_argument(flag, action=argparse.BooleanOptionalAction, help=meaning)


def reader_settings_from(args: argparse.Namespace) -> dict[str, Any]:
    """Those of :func:`add_reader_arguments` that were given."""
    given = {name: getattr(args, name) for name in (*_READER_ARGUMENTS, *_READER_SWITCHES)}
    return {name: value for name, value in given.items() if value is not None}


def data_config_from(args: argparse.Namespace) -> Any:
    """The config, with the arguments of :func:`add_data_arguments` applied."""
    from fourdet.config.datasets import dataset_configs
    from fourdet.engine import load_config

    cfg = load_config(args.config, args.cfg_options)
    if args.data_root:
        for loader in filter(None, map(cfg.get, LOADERS)):
            for dataset in dataset_configs(loader):
                dataset['data_root'] = args.data_root
    return cfg


def config_from(args: argparse.Namespace) -> Any:
    """The config, with the arguments of :func:`add_config_arguments` applied."""
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    cfg = data_config_from(args)
    cfg.launcher = args.launcher
    if args.verbose:
        cfg.verbose = True
    if args.amp:
        _enable_amp(cfg)
    elif args.amp is not None and (wrapper := cfg.get('optim_wrapper')):
        is_mixed = wrapper.setdefault('type', 'OptimWrapper') == 'AmpOptimWrapper'
        wrapper.update({'dtype': 'float32'} if is_mixed else {})
    if args.device:
        cfg.merge_from_dict({'env_cfg.device': args.device})
    if args.compile and not cfg.get('compile'):
        cfg.compile = True
    if args.work_dir:
        cfg.work_dir = args.work_dir
    return cfg


def suggest(*words: str | Path) -> None:
    """Print the command that a user will probably run next, in a form that can be pasted."""
    lines = ['Next        fourdet']
    for word in (shlex.quote(str(word)) for word in words):
        if len(lines[-1]) + len(word) > _LONGEST_LINE:
            lines[-1] += ' \\'
            lines.append(' ' * 13)
        lines[-1] += f' {word}'
    print(*lines, sep='\n')


def _enable_amp(cfg: Any) -> None:
    tester = {'type': 'Bf16TestHook', 'dtype': 'auto'}
    cfg.custom_hooks = [*(cfg.get('custom_hooks') or ()), tester]
    if not (wrapper := cfg.get('optim_wrapper')):
        return
    kind = wrapper.get('type', 'OptimWrapper')
    if kind not in ('OptimWrapper', 'AmpOptimWrapper'):
        raise FourdetError(f'--amp would replace optim_wrapper.type={kind!r}. Leave one out.')
    wrapper.update(type='AmpOptimWrapper', dtype=wrapper.get('dtype', 'auto'))


def write_json(value: Any, path: str | Path) -> None:
    """Write a command's figures, whole or not at all."""
    from fourdet.io.atomic import atomic_path

    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(value, indent=2) + '\n')


def discard_output(stream: TextIO) -> None:
    """For a pipe whose reader has left, as `head` does. Python would try again when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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
