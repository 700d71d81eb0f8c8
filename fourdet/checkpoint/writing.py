"""Writes a checkpoint that a command has derived from another."""

import io
from pathlib import Path
from typing import Any

import torch

from fourdet.io.atomic import atomic_path
from fourdet.io.outputs import check_output, written_by

from .sources import require_file


def write_derived(
    checkpoint: dict[str, Any],
    out: str | Path,
    source: str | Path,
    command: str,
    overwrite: bool = False,
) -> None:
    """Write it whole or not at all, and never over its source or another command's model."""
    check_output(out, [require_file(source)], command, overwrite)
    meta = {**checkpoint['meta'], 'written_by': written_by(command)}
    contents = io.BytesIO()  # torch's own writer reports a full disk as an internal error.
    torch.save({**checkpoint, 'meta': meta}, contents)
    with atomic_path(Path(out).expanduser()) as temporary:
        temporary.write_bytes(contents.getbuffer())
