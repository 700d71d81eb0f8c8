"""MkDocs hooks that add the pages which are not Markdown files in docs/.

Pages link to other files by their paths in the repository, so that the links work when people
browse the source. These hooks put every linked file on the site, and point the links at it. They
also generate a page of the API reference for each public package.
"""

import json
import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

from fourdet.transforms import _WITH_TORCH

ROOT = Path(__file__).resolve().parents[2]
# The target of a relative link or image, without its anchor.
LINK = re.compile(r'(?<=\]\()[\w./-]+(?=[#)])')
PUBLIC_NAME = re.compile(r'`(fourdet(?:\.\w+){2,})`')
PACKAGES = [
    *('apis', 'runtime', 'runtime.tasks', 'runtime.live', 'io', 'scene', 'simulation', 'datasets'),
    *('transforms', 'structures', 'models', 'models.embedders', 'models.backbones'),
    *('models.necks', 'models.heads', 'models.losses', 'models.masks', 'models.layers', 'ops'),
    *('engine', 'engine.hooks', 'evaluation', 'visualization', 'errors'),
]
# fourdet.transforms imports this name on demand, which a reading of the source cannot follow.
ALSO_DOCUMENTED = {'transforms': f'{_WITH_TORCH["PackClip"]}.PackClip'}

# The repository path of each page's source, by the page's path on the site.
_sources: dict[str, str] = {}


def site_path(source: str) -> str:
    """Where a file of the repository goes on the site."""
    if source == 'README.md':
        return 'index.md'
    if source.startswith('docs/'):
        return source.removeprefix('docs/').replace('.ipynb', '.md')
    source = source.removeprefix('.')  # MkDocs leaves out hidden folders.
    return source if source.endswith('.md') else f'{source}.md'


def as_markdown(source: str) -> str:
    """A page, a notebook or a source file, as the text of a page."""
    path = ROOT / source
    text = path.read_text('utf-8')
    if path.suffix == '.md':
        return text
    if path.suffix != '.ipynb':
        hidden = '---\nsearch:\n  exclude: true\n---\n'
        return f'{hidden}# `{source}`\n\n````{path.suffix[1:]}\n{text}````\n'
    cells = [(cell['cell_type'], ''.join(cell['source'])) for cell in json.loads(text)['cells']]
    parts = [f'```python\n{body}\n```' if kind == 'code' else body for kind, body in cells]
    parts.insert(1, f'<a href="{path.name}" download class="md-button">Download the notebook</a>')
    return '\n\n'.join(parts)


def linked_file(source: str, target: str) -> str:
    """The repository path that a link in this source leads to."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), target))


def on_config(config: MkDocsConfig) -> None:
    (reference,) = (entry['API reference'] for entry in config.nav if 'API reference' in entry)
    reference += [{f'fourdet.{name}': f'reference/{name}.md'} for name in PACKAGES]


def on_files(files: Files, config: MkDocsConfig) -> None:
    _sources.clear()
    waiting = ['README.md', *(f'docs/{file.src_uri}' for file in files.documentation_pages())]
    while waiting:
        source = waiting.pop()
        place = site_path(source)
        # MkDocs copies pictures and data files, and reports the links that lead nowhere.
        if place in _sources or not place.endswith('.md') or not (ROOT / source).is_file():
            continue
        _sources[place], text = source, as_markdown(source)
        if files.get_file_from_path(place) is None:
            unlisted = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, place, content=text, inclusion=unlisted))
        if source.endswith(('.md', '.ipynb')):
            waiting += [linked_file(source, target) for target in LINK.findall(text)]

    for name in PACKAGES:
        text = f'# `fourdet.{name}`\n\n::: fourdet.{name}\n'
        if name in ALSO_DOCUMENTED:
            text += f'\n::: {ALSO_DOCUMENTED[name]}\n    options:\n      show_root_heading: true\n'
        files.append(File.generated(config, f'reference/{name}.md', content=text))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    place = page.file.src_uri
    if place not in _sources:
        return markdown
    if place == 'api.md':
        markdown = PUBLIC_NAME.sub(r'[`\1`][\1]', markdown)
    if not _sources[place].endswith(('.md', '.ipynb')):
        return markdown

    def on_site(link: re.Match) -> str:
        target = site_path(linked_file(_sources[place], link[0]))
        return posixpath.relpath(target, posixpath.dirname(place) or '.')

    return LINK.sub(on_site, markdown)
