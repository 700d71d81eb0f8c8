"""Prepares the package's docstrings for mkdocstrings, which reads them as Markdown."""

import re
from typing import Any

import griffe

SPHINX_ROLE = re.compile(r':(?:attr|class|data|func|meth|mod):`(?:~[\w.]*\.)?([^`]+)`')


class MarkdownDocstrings(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        if obj.docstring:
            text = SPHINX_ROLE.sub(r'`\1`', obj.docstring.value)
            # Only a section with the plural title shows its doctests as code.
            obj.docstring.value = re.sub(r'^Example:$', 'Examples:', text, flags=re.MULTILINE)
