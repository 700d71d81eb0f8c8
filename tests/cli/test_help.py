import argparse
import importlib
import pkgutil
import re

import pytest

from fourdet import cli

MODULES = [
    importlib.import_module(f'fourdet.cli.{module.name}')
    for module in pkgutil.iter_modules(cli.__path__)
]
COMMANDS = {
    module.__name__.rpartition('.')[2].replace('_', '-'): module
    for module in MODULES
    if hasattr(module, 'add_arguments') and hasattr(module, 'run')
}


def run(capsys, *words):
    with pytest.raises(SystemExit) as stopped:
        cli.main(words)
    return stopped.value.code, capsys.readouterr()


def commands_by_job(text):
    groups = re.findall(r'^(\w+):\n((?:  [a-z].*\n)+)', text, re.MULTILINE)
    return {job: re.findall(r'^  (\S+)  +\S', rows, re.MULTILINE) for job, rows in groups}


def test_help_describes_every_command_once_under_its_job(capsys):
    status, printed = run(capsys, '--help')
    jobs = commands_by_job(printed.out)
    assert status == 0
    assert list(jobs) == ['data', 'train', 'evaluate', 'deploy', 'inspect']
    assert sorted(name for names in jobs.values() for name in names) == sorted(COMMANDS)
    assert 'init' in jobs['data'] and 'test' in jobs['evaluate'] and 'export' in jobs['deploy']


def test_help_fits_a_standard_terminal(capsys, monkeypatch):
    monkeypatch.setenv('COLUMNS', '80')
    assert max(map(len, run(capsys, '--help')[1].out.splitlines())) <= 80


def test_no_command_is_an_error_that_lists_the_commands(capsys):
    status, printed = run(capsys)
    assert status == 2 and 'train' in commands_by_job(printed.err)['train']


@pytest.mark.parametrize('name', COMMANDS)
def test_each_command_has_its_own_help(name, capsys):
    status, printed = run(capsys, name, '--help')
    assert status == 0 and printed.out.startswith(f'usage: fourdet {name} ')
    assert ''.join(COMMANDS[name].__doc__.split()) in ''.join(printed.out.split())


def test_every_argument_is_explained():
    def unexplained(parser):
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for subparser in action.choices.values():
                    yield from unexplained(subparser)
            elif not action.help:
                yield f'{parser.prog}: {action.dest}'

    assert list(unexplained(cli.build_parser())) == []


def test_a_value_may_start_with_a_minus_sign():
    flags = {'--bounds': '-900,900,-.5,1,0,3', '--axes': '-y,-z,x'}
    parse = cli.build_parser().parse_args
    apart = parse(
        ['init', 'data', '--out=my.py', *(word for pair in flags.items() for word in pair)]
    )
    assert apart == parse(['init', 'data', '--out=my.py', *map('='.join, flags.items())])
    assert list(apart.axes) == ['-y', '-z', 'x']
