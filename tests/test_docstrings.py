"""Every public class describes its arguments and shows an example, and the examples run.

An example may use ``np``, ``torch``, ``load_config``, the registries and all public names without
importing them. A line that needs data or files ends with ``# doctest: +SKIP``.
"""

import dataclasses
import doctest
import enum
import importlib
import inspect
import re

import numpy as np
import pytest
import torch

from fourdet import registry
from fourdet.config.loading import load_config
from fourdet.runtime.tasks import base as tasks

MODEL_PARTS = ('backbones', 'embedders', 'heads', 'layers', 'losses', 'necks')
PACKAGES = [
    *('apis', 'datasets', 'engine', 'engine.hooks', 'evaluation', 'io', 'models', 'ops'),
    *('runtime', 'runtime.live', 'scene', 'structures', 'transforms', 'visualization'),
    *(f'models.{part}' for part in MODEL_PARTS),
]
PUBLIC = {
    name: getattr(module, name)
    for module in (importlib.import_module(f'fourdet.{package}') for package in PACKAGES)
    for name in module.__all__
}
CLASSES = [name for name, kind in PUBLIC.items() if inspect.isclass(kind)]
PUBLISHED_METHODS = [
    *('P4Transformer', 'PSTTransformer', 'PPTr', 'GATS'),
    *('PSTNetEmbedder', 'MotionPointNetEmbedder', 'Mamba4DEmbedder', 'Mamba4D', 'Mamba'),
    *('Point4DEmbedder', 'GATSEmbedder', 'UNetEmbedder', 'MaskedPretrainer', 'MaskedDecoder'),
    *('GeometryHead', 'LatentHead', 'MotionHead', 'GlobalHead', 'CardinalityHead', 'AgreementHead'),
    *('MomentumEncoder', 'NegativeQueue', 'InfoNCELoss'),
]


def section(kind, *titles):
    """The text under these headings of the class's own docstring."""
    docstring = inspect.cleandoc(kind.__doc__ or '')
    pattern = rf'^(?:{"|".join(titles)}):\n((?:    .*\n?|\n)+)'
    return ''.join(re.findall(pattern, docstring, re.MULTILINE))


def own_arguments(kind):
    """The named arguments of a constructor that the class defines itself."""
    if dataclasses.is_dataclass(kind):
        return {field.name for field in dataclasses.fields(kind) if field.init}
    constructor = next((name for name in ('__init__', '__new__') if name in vars(kind)), None)
    if constructor is None or issubclass(kind, enum.Enum):
        return set()
    _, *arguments = inspect.signature(getattr(kind, constructor)).parameters.values()
    return {a.name for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)}


@pytest.mark.parametrize('name', CLASSES)
def test_arguments_are_described(name):
    entries = section(PUBLIC[name], 'Args', 'Attributes')
    labels = re.findall(r'^    (\w[\w, ]*):', entries, re.MULTILINE)
    described = {word for label in labels for word in label.split(', ')}
    assert own_arguments(PUBLIC[name]) - described == set()


@pytest.mark.parametrize('name', CLASSES)
def test_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tasks, '_TASKS', dict(tasks._TASKS))  # An example defines one.
    names = {**vars(registry), **PUBLIC, 'np': np, 'torch': torch, 'load_config': load_config}
    text = section(PUBLIC[name], 'Example', 'Examples')
    example = doctest.DocTestParser().get_doctest(text, {**names, '__name__': name}, name, None, 0)
    assert example.examples, f'{name} has no example'
    report = []
    doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert not report, ''.join(report)


@pytest.mark.parametrize('name', PUBLISHED_METHODS)
def test_methods_cite_their_paper(name):
    assert re.search(r', 20\d\d\. .+\.\s+https://\S+', section(PUBLIC[name], 'Paper'), re.DOTALL)
