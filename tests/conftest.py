import ast
import os
from pathlib import Path

import pytest
import torch

if not torch.cuda.is_available():  # Triton reads this when it is first imported.
    os.environ['TRITON_INTERPRET'] = '1'


@pytest.fixture(scope='session', autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('FOURDET_CACHE', str(tmp_path_factory.mktemp('cache')))
        patch.delenv('FOURDET_DATA', raising=False)
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope='session')
def shared():
    """The folder of real data and reference outputs, which is not part of the project."""
    if not os.environ.get('FOURDET_SHARED'):
        pytest.skip('FOURDET_SHARED is not set')
    return Path(os.environ['FOURDET_SHARED']).resolve()


@pytest.fixture(autouse=True)
def runner_on_cpu(monkeypatch):
    """Runs are compared bit for bit, which a GPU's atomic sums do not allow."""
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'cpu')


@pytest.fixture(scope='session', autouse=True)
def unformatted_dumps():
    """yapf takes a fifth of a short run. Without it a dump is the same Python, only uglier."""

    def only_parse(text, **options):
        ast.parse(text)
        return text, False

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('mmengine.config.config.FormatCode', only_parse)
        yield
