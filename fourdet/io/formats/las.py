"""LAS files and their compressed form, LAZ, read by laspy. Each holds one frame."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..columns import RGB, XYZ, Frame, column_name
from ..decoding import check_complete, check_limit, decoding, library
from ..settings import ReaderSettings

# The other standard fields describe the flight and the scanner, not the points.
_MEASURED = ('intensity', *RGB, 'nir', 'gps_time')


def las_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the points of a LAS or LAZ file as one frame. Their classification is ``label``."""
    laspy = library('laspy')
    with path.open('rb') as stream:
        with decoding('LAS file'):
            reader = laspy.open(stream, closefd=False, read_evlrs=False)
        header = reader.header
        check_limit('POINTS', header.point_count)
        size = header.point_count * header.point_format.size
        check_limit('UNPACKED_BYTES', size)
        if header.are_points_compressed:
            library('lazrs')
        else:
            check_complete(size, path.stat().st_size - header.offset_to_point_data)
        with decoding('LAS file'):
            points = reader.read_points(header.point_count)
            present = set(header.point_format.dimension_names)
            names = [name for name in _MEASURED if name in present]
            names = [*XYZ, *header.point_format.extra_dimension_names, *names]
            columns = {column_name(name): np.asarray(points[name]) for name in names}
            classes = np.asarray(points['classification'])
    columns = {name: values for name, values in columns.items() if values.ndim == 1}
    yield Frame({'label': classes} | columns if classes.any() else columns)  # 0 means unclassified.
