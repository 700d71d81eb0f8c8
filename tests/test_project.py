import ast
import re
import shlex

from fourdet.cli import build_parser
from fourdet.config.loading import load_config, shipped_configs
from fourdet.registry import MODELS
from tests.helpers import ROOT, random_batch

# From the ground up. Each may import those before it.
LAYERS = [
    *('errors', 'without_opencv', 'labels', 'io', 'scene', 'transforms', 'checks', 'spec'),
    *('runtime', 'jit', 'simulation', 'registry', 'structures', 'ops', 'models', 'datasets'),
    *('checkpoint', 'evaluation', 'visualization', 'config', 'engine', 'scaffold', 'analysis'),
    *('apis', 'cli'),
]
PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md'))]


def imported_by(path):
    """The dotted names that a module imports when it runs, within functions too."""
    tree = ast.parse(path.read_text())
    tree.body = [node for node in tree.body if 'TYPE_CHECKING:' not in ast.unparse(node)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f'{node.module}.{alias.name}' for alias in node.names)


def test_layers():
    package, wrong = ROOT / 'fourdet', []
    modules = [path.relative_to(package) for path in package.rglob('[!_]*.py')]
    modules += [path.relative_to(package) for path in package.glob('*/**/__init__.py')]
    for module in modules:
        if module.parts[0] == 'configs' or module.as_posix() == 'runtime/backends/torch.py':
            continue
        level = LAYERS.index(module.parts[0].removesuffix('.py'))
        later = [f'fourdet.{name}.' for name in LAYERS[level + 1 :]]
        if level <= LAYERS.index('runtime'):
            later += ['torch.', 'mmengine.', 'numba.']
        names = [name for name in imported_by(package / module) if f'{name}.'.startswith((*later,))]
        wrong += [f'{module} imports {name}' for name in names]
    assert len(modules) > 100 and wrong == []


def test_plugin_page_shows_the_tested_code():
    blocks = re.findall(r'```python\n(.*?)```', (ROOT / 'docs/extending.md').read_text(), re.DOTALL)
    tested = ''.join(path.read_text() for path in ROOT.glob('examples/plugin/*.py'))
    assert blocks and [block for block in blocks if block not in tested] == []


def test_pages_link_to_files_that_exist():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r']\(([\w./-]+)[#)]', page.read_text())
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


def test_pages_name_recipes_that_exist():
    recipes = shipped_configs()
    folders = '|'.join({name.split('/')[0] for name in recipes})
    text = ''.join(page.read_text() for page in PAGES)
    named = set(re.findall(rf'[` ]((?:{folders})/[\w/-]+)[` \n]', text))
    assert len(named) > 30 and named - recipes.keys() == set()


def test_the_readmes_commands_parse():
    blocks = re.findall(r'```bash\n(.*?)```', (ROOT / 'README.md').read_text(), re.DOTALL)
    lines = re.sub(r'python tools/(\w+)\.py', r'fourdet \1', ''.join(blocks)).splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith('fourdet')]
    configs = [getattr(build_parser().parse_args(words), 'config', '') for words in commands]
    shipped = [config for config in configs if config.startswith('configs/')]
    assert len(shipped) >= 5 and all((ROOT / config).is_file() for config in shipped)


def test_the_readmes_backbone_pretrains(tmp_path):
    text = (ROOT / 'README.md').read_text()
    for code, name in re.findall(r'```python\n(# (\w+\.py)\n.*?)```', text, re.DOTALL):
        (tmp_path / name).write_text(code)
    model = MODELS.build(load_config(tmp_path / 'my_pretrain.py').model)
    model.parse_losses(model(**random_batch(), mode='loss'))[0].backward()
    assert model.backbone.block.linear1.weight.grad.any()
