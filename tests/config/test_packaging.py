import shutil
import sys
import tarfile
import zipfile

import pytest

from fourdet.config.recipes import CONFIG_ROOT
from tests.helpers import ROOT, run

SOURCES = ('fourdet', 'configs', 'setup.cfg', 'setup.py', 'pyproject.toml', 'README.md', 'LICENSE')


def build(kind, folder):
    run(
        sys.executable,
        '-c',
        f'from setuptools.build_meta import *; build_{kind}("dist")',
        cwd=folder,
    )
    (archive,) = (folder / 'dist').iterdir()
    return archive


def test_a_checkout_needs_no_symbolic_link():
    paths = [path for name in SOURCES for path in (ROOT / name, *(ROOT / name).glob('**/*'))]
    assert [path for path in paths if path.is_symlink()] == []
    assert CONFIG_ROOT.samefile(ROOT / 'configs')


@pytest.mark.slow
def test_a_wheel_built_from_the_sdist_finds_every_config(tmp_path):
    pytest.importorskip('setuptools', '70.1')  # Older ones build wheels with another package.
    (source := tmp_path / 'source').mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    with tarfile.open(build('sdist', source)) as sdist:
        sdist.extractall(tmp_path / 'sdist')
    with zipfile.ZipFile(build('wheel', *(tmp_path / 'sdist').iterdir())) as wheel:
        wheel.extractall(tmp_path / 'site')

    def files(folder):
        paths = (path for path in folder.rglob('*.*') if path.suffix != '.pyc')
        return {path.relative_to(folder) for path in paths}

    installed = tmp_path / 'site/fourdet/configs'
    assert files(installed) == files(CONFIG_ROOT) and not (tmp_path / 'site/configs').exists()
    code = 'from fourdet.config.recipes import CONFIG_ROOT; print(CONFIG_ROOT)'
    assert installed.samefile(run(sys.executable, '-c', code, cwd=tmp_path / 'site').strip())
