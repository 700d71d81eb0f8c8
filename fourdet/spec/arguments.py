"""Finds the arguments that a config can give a part, and their defaults."""

import ast
import dataclasses
import functools
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fourdet.io.settings import ReaderSettings

KEYS_THAT_IMPORT = ('_scope_', 'init_cfg', 'custom_imports')


def is_setting(value: Any) -> bool:
    """Whether a value is plain data that a checkpoint can store, and not the config of a part."""
    if isinstance(value, Mapping):
        names_a_part = value.keys() & {'type', *KEYS_THAT_IMPORT}
        return not names_a_part and is_setting([*value.keys(), *value.values()])
    if type(value) in (list, tuple):
        return all(map(is_setting, value))
    return value is None or type(value) in (bool, int, float, str)


def defaults_of(part: Any) -> dict[str, Any]:
    """Return the defaults of a class or a function, including those behind its ``**kwargs``."""
    return {
        argument.name: argument.default
        for _, argument in arguments_of(part)
        if is_setting(argument.default) and argument.name not in KEYS_THAT_IMPORT
    }


def arguments_of(part: Any) -> Iterator[tuple[Any, inspect.Parameter]]:
    """Yield each argument that a config can set, with the class whose constructor defines it."""
    taken: set[str] = set()
    positional = 0
    for owner, function in _constructors(part):
        parameters = list(inspect.signature(function).parameters.values())
        for place, parameter in enumerate(parameters[inspect.isclass(owner) :]):
            is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if is_named and place >= positional and parameter.name not in taken:
                yield owner, parameter
            taken.add(parameter.name)
        passed = _passed_on(function, anywhere='forwards_to' in vars(owner))
        if passed is None:
            return
        positional = passed[0]
        taken |= passed[1]


def _constructors(part: Any) -> Iterator[tuple[Any, Callable]]:
    """Yield the constructors that ``**kwargs`` pass through: base classes or ``forwards_to``."""
    if inspect.isfunction(part):
        yield part, part
    for owner in getattr(part, '__mro__', ()):
        if inspect.isfunction(constructor := vars(owner).get('__init__')):
            yield owner, constructor
        if 'forwards_to' in vars(owner):
            yield from _constructors(owner.forwards_to)
            return


@functools.cache
def _passed_on(function: Callable, anywhere: bool) -> tuple[int, set[str]] | None:
    """Find the arguments that a constructor sets itself when it passes its ``**kwargs`` on.

    A plugin may call ``super().__init__(64, relu=True, **kwargs)``. Storing a default for ``relu``
    would then make its config fail to build, and only the source code reveals that.

    Returns:
        The number of positional arguments that it passes, and the keywords that it may set. None if
        it does not pass its ``**kwargs`` on.
    """
    code = inspect.unwrap(function).__code__
    if not code.co_flags & inspect.CO_VARKEYWORDS:
        return None
    # The constants include the keywords of calls, and the key in kwargs.setdefault('relu', True).
    names = set(_strings_in(code))
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError):  # There is no source, as for a class typed at a prompt.
        return 0, names
    counts = [
        sum(ast.unparse(argument) not in ('self', '*args') for argument in node.args)
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and any(keyword.arg is None for keyword in node.keywords)
        and (anywhere or getattr(node.func, 'attr', None) == '__init__')
    ]
    return (max(counts), names) if counts else None


def _strings_in(constant: Any) -> Iterator[str]:
    """Yield the string constants in compiled code, including those in nested comprehensions."""
    if isinstance(constant, str):
        yield constant
    elif inspect.iscode(constant):
        yield from _strings_in(constant.co_consts)
    elif isinstance(constant, tuple):
        for inner in constant:
            yield from _strings_in(inner)


def with_whole_reader(dataset_meta: Any) -> Any:
    """Return a dataset's ``metainfo`` with all reader settings written out, even the defaults."""
    if not (isinstance(dataset_meta, dict) and isinstance(dataset_meta.get('reader'), dict)):
        return dataset_meta
    defaults = {field.name: field.default for field in dataclasses.fields(ReaderSettings)}
    return {**dataset_meta, 'reader': defaults | dataset_meta['reader']}


def table_name(owner: Any) -> str:
    """Return a class's key in a table of defaults. For a plugin, it includes the module."""
    is_shipped = owner.__module__.startswith('fourdet.')
    return owner.__name__ if is_shipped else f'{owner.__module__}.{owner.__name__}'


def defaults_in(table: Mapping[str, Mapping[str, Any]], part: Any) -> dict[str, Any]:
    """Look up a part's defaults in a table that lists them by class and argument."""
    return {
        argument.name: table[table_name(owner)][argument.name]
        for owner, argument in arguments_of(part)
        if argument.name in table.get(table_name(owner), ())
    }
