"""The package's folders import only from those below them, and its modules form no circle."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest

from tests.helpers import ROOT

# From the ground up, as in CONTRIBUTING.md. Each may import those before it.
LIGHT = ['errors', 'without_opencv', 'labels', 'io', 'scene', 'transforms', 'checks', 'spec']
LAYERS = [
    *LIGHT,
    *(
        'jit',
        'simulation',
        'registry',
        'structures',
        'ops',
        'models',
        'checkpoint',
        'runtime',
        'datasets',
    ),
    *('evaluation', 'visualization', 'config', 'engine', 'scaffold', 'analysis', 'apis', 'cli'),
]
FILES = {
    '.'.join(path.relative_to(ROOT).with_suffix('').parts).removesuffix('.__init__'): path
    for layer in LAYERS
    for path in [*(ROOT / 'fourdet' / layer).rglob('*.py'), ROOT / 'fourdet' / f'{layer}.py']
    if path.exists()
}


def imports_of(module, nodes):
    """The modules that these statements of a module import."""
    package = module if FILES[module].name == '__init__.py' else module.rpartition('.')[0]
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name('.' * node.level + (node.module or ''), package)
            for name in (f'{source}.{alias.name}' for alias in node.names):
                yield name if name in FILES else source


@pytest.fixture(scope='module')
def trees():
    return {module: ast.parse(path.read_text()) for module, path in FILES.items()}


def layer_of(module):
    return module.split('.')[1]


def test_every_part_of_the_package_has_a_layer():
    package = ROOT / 'fourdet'
    parts = {path.stem for path in package.glob('[!_]*.py')}
    parts |= {path.parent.name for path in package.glob('*/__init__.py')}
    assert parts - {'configs', 'weights'} == set(LAYERS)


def test_no_layer_imports_from_above(trees):
    """Imports within functions count too, and so do those for type annotations."""
    upward = [
        f'{module} imports {imported}'
        for module, tree in trees.items()
        for imported in imports_of(module, ast.walk(tree))
        if imported in FILES and LAYERS.index(layer_of(imported)) > LAYERS.index(layer_of(module))
    ]
    assert upward == []


def test_only_the_runtimes_torch_back_end_needs_torch(trees):
    heavy = {'torch', 'mmengine', 'numba'}
    heavy |= {f'fourdet.{layer}' for layer in LAYERS[len(LIGHT) : LAYERS.index('runtime')]}
    needing_torch = {
        module
        for module, tree in trees.items()
        if layer_of(module) in [*LIGHT, 'runtime']
        for imported in imports_of(module, ast.walk(tree))
        if any(f'{imported}.'.startswith(f'{name}.') for name in heavy)
    }
    assert needing_torch == {'fourdet.runtime.backends.torch'}


def test_modules_import_each_other_in_no_circle(trees):
    def when_it_runs(tree):
        for statement in tree.body:
            if 'TYPE_CHECKING' not in ast.unparse(getattr(statement, 'test', ast.Pass())):
                yield from ast.walk(statement)

    graph = {
        module: set(imports_of(module, when_it_runs(tree))) & FILES.keys() - {module}
        for module, tree in trees.items()
    }
    order = list(graphlib.TopologicalSorter(graph).static_order())  # A circle raises CycleError.
    assert order.index('fourdet.io') < order.index('fourdet.engine')
