"""Parquet and Feather files, read by pandas and pyarrow. They are tables with a row per point."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..columns import FrameBlock, column_name
from ..decoding import check_limit, decoding, library
from ..rows import split_rows
from ..settings import ReaderSettings
from .table import with_seconds


def arrow_frames(path: Path, settings: ReaderSettings) -> Iterator[FrameBlock]:
    """Yield the frames of a table. Without a frame or time column, it is a single frame."""
    pandas, _ = library('pandas'), library('pyarrow')
    check_limit('UNPACKED_BYTES', path.stat().st_size)
    parquet = path.suffix.lower() == '.parquet'
    stored = {}
    with decoding('Parquet file' if parquet else 'Feather file'), path.open('rb') as stream:
        table = pandas.read_parquet(stream) if parquet else pandas.read_feather(stream)
        table = table.reset_index(drop=not any(table.index.names))
        for header, values in table.items():
            header = str(header)
            if values.dtype.kind in 'mM' and column_name(header) == 'time':
                if values.dtype.kind == 'M':
                    values = values - pandas.Timestamp(0, tz=values.dt.tz)
                stored['time (s)'] = values.dt.total_seconds().to_numpy()
            elif values.dtype.kind in 'fiu':
                stored[header] = values.to_numpy(np.float64, na_value=np.nan)
            else:
                stored[header] = values.astype(str).to_numpy(object)
    yield split_rows(with_seconds(stored), settings)
