import logging

import pytest


@pytest.fixture
def log(monkeypatch):
    """The level and the text of each line that the datasets log."""
    lines = []

    def record(message, logger=None, level=logging.INFO):
        lines.append((level, str(message)))

    for module in ('caching', 'locating', 'radar'):
        monkeypatch.setattr(f'fourdet.datasets.{module}.print_log', record)
    return lines


def logged(log, *words, level=logging.INFO):
    """Whether one line of this level has all of these words."""
    return any(found == level and all(word in text for word in words) for found, text in log)
