"""The arguments of the commands that run a config."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')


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
    parser.add_argument('--data-root', help="the dataset's folder ($FOURDET_DATA/<dataset>)")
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
    parser.add_argument('--amp', action='store_true', help='use bf16 where the device has it')
    parser.add_argument('--compile', action='store_true', help='use torch.compile')
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local_rank', '--local-rank', type=int, default=0, help=argparse.SUPPRESS)


def data_config_from(args: argparse.Namespace) -> Any:
    """The config, with the arguments of :func:`add_data_arguments` applied."""
    from fourdet.engine import load_config
    from fourdet.engine.loaders import innermost_dataset

    cfg = load_config(args.config, args.cfg_options)
    if args.data_root:
        for loader in filter(None, map(cfg.get, LOADERS)):
            innermost_dataset(loader)['data_root'] = args.data_root
    return cfg


def config_from(args: argparse.Namespace) -> Any:
    """The config, with the arguments of :func:`add_config_arguments` applied."""
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    cfg = data_config_from(args)
    cfg.launcher = args.launcher
    if args.amp:
        cfg.custom_hooks = [*cfg.get('custom_hooks', ()), {'type': 'Bf16TestHook'}]
        if cfg.get('optim_wrapper'):
            cfg.optim_wrapper.type = 'Bf16OptimWrapper'
    if args.compile and not cfg.get('compile'):
        cfg.compile = True
    if args.work_dir:
        cfg.work_dir = args.work_dir
    return cfg


def write_json(value: Any, path: str | Path) -> None:
    """Write a command's figures, whole or not at all."""
    from fourdet.checkpoint import atomic_path

    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(value, indent=2) + '\n')
