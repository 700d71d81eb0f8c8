"""``fourdet <command>``. A command's module imports torch only when the command runs."""

import argparse
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from fourdet import __version__
from fourdet.errors import NO_ROOM, FourdetError

from . import (
    benchmark,
    browse,
    calibrate,
    convert_checkpoint,
    cross_validate,
    download,
    embed,
    enroll,
    export,
    few_shot,
    flops,
    infer,
    init,
    list_configs,
    live,
    plot,
    prepare,
    print_config,
    publish,
    reproduce,
    robustness,
    test,
    train,
    verify_dataset,
)
from .common import discard_output

_COMMANDS = {
    'download': download,
    'init': init,
    'train': train,
    'test': test,
    'infer': infer,
    'live': live,
    'embed': embed,
    'calibrate': calibrate,
    'enroll': enroll,
    'export': export,
    'browse': browse,
    'plot': plot,
    'prepare': prepare,
    'verify-dataset': verify_dataset,
    'list-configs': list_configs,
    'print-config': print_config,
    'flops': flops,
    'few-shot': few_shot,
    'cross-validate': cross_validate,
    'robustness': robustness,
    'reproduce': reproduce,
    'benchmark': benchmark,
    'convert-checkpoint': convert_checkpoint,
    'publish': publish,
}
_USERS_FAULTS = (
    FourdetError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError,
)  # fmt: skip
_OUTPUT_ARGUMENTS = ('out', 'report', 'plot', 'dump', 'destination')
_PIPE_CLOSED = 141  # As a shell reports SIGPIPE, which Windows lacks.


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser('fourdet', description='Learn from point cloud videos.')
    parser.add_argument('--version', action='version', version=f'fourdet {__version__}')
    commands = parser.add_subparsers(dest='command', required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    args = build_parser().parse_args(argv)
    try:
        _check_outputs(args)
        _COMMANDS[args.command].run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        discard_output(sys.stdout)
        return _PIPE_CLOSED
    except _USERS_FAULTS as error:
        _flush_or_discard(sys.stdout)
        print(f'error: {error}', file=sys.stderr)
        return 1
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        with suppress(OSError):  # The error stream may go to the same disk.
            place = error.filename or 'the output'
            print(
                f'error: Cannot write {place}: {error.strerror}. Free some disk space.',
                file=sys.stderr,
            )
        _flush_or_discard(sys.stdout)
        return 1
    except KeyboardInterrupt:
        raise SystemExit(128 + signal.SIGINT) from None
    return 0


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse a harmful output before the work. The functions that write files check it again."""
    given = {name: value for name, value in vars(args).items() if value and name != 'command'}
    outputs = [given.pop(name) for name in _OUTPUT_ARGUMENTS if name in given]
    if not outputs or args.command == 'publish':  # That adds a hash to the name.
        return
    from fourdet.io.outputs import check_output

    words = [x for value in given.values() for x in (value if isinstance(value, list) else [value])]
    inputs = [word for word in words if isinstance(word, str)]
    for output in outputs:
        # A command that has --overwrite refuses every existing file by itself.
        check_output(output, inputs, args.command, overwrite=hasattr(args, 'overwrite'))


def _flush_or_discard(stream: TextIO) -> None:
    try:
        stream.flush()
    except OSError:
        discard_output(stream)
