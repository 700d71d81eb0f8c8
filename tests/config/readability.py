"""The rules that keep a config readable: plain assignments, and bases that have no bases."""

import ast
from pathlib import Path

from fourdet.config.recipes import CONFIG_ROOT


def bases_of(path):
    text = path.read_text('utf-8').replace('fourdet::', f'{CONFIG_ROOT.as_posix()}/')
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets) == '_base_':
            names = ast.literal_eval(statement.value)
            return [path.parent / name for name in ([names] if isinstance(names, str) else names)]
    return []


def _is_unreadable(node):
    if isinstance(node, ast.Assign):
        return not all(isinstance(target, ast.Name) for target in node.targets)
    if isinstance(node, ast.Call):
        return ast.unparse(node.func) not in ('dict', 'float', 'len')
    if isinstance(node, ast.Subscript):  # A key explains itself, but a list index does not.
        return not isinstance(getattr(node.slice, 'value', None), str)
    return isinstance(node, ast.stmt | ast.comprehension)


def broken_rules(path):
    """What makes this config hard to read, as pieces of its text and names of its bases."""
    path = Path(path)
    nodes = ast.walk(ast.parse(path.read_text('utf-8')))
    broken = [ast.unparse(node) for node in nodes if _is_unreadable(node)]
    return broken + [f'{base.name} has a base' for base in bases_of(path) if bases_of(base)]
