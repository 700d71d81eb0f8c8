"""Works out what the axes of a plain array mean.

A layout names the axes in order. T is time, N the points and C their columns. H and W are the
height and width of a depth image.
"""

import math
import warnings

import numpy as np

from .columns import Stored
from .depth import Intrinsics
from .settings import MOST_COLUMNS, ReaderSettings, settle

# Unless a layout is given, an axis longer than this is taken for points or pixels, not columns.
_USUAL_COLUMNS = 16
_FEWEST_RINGS, _FEWEST_BEAMS, _JUDGED_RINGS, _JUDGED_BEAMS = 4, 16, 16, 64


def frames_of(
    stored: Stored, name: str, settings: ReaderSettings, matlab: bool = False
) -> tuple[Stored, bool]:
    """Rearrange a recording so that each frame is ``[N, C]`` points or an ``[H, W]`` image.

    Args:
        stored: An array with the whole recording, or a list of frames.
        name: The array's name. If it contains ``depth``, the frames are taken for images.
        settings: The reader's settings.
        matlab: If the shape allows it, take the last axis for time, as is usual in MATLAB.

    Returns:
        The frames, and whether they are depth images.
    """
    if isinstance(stored, list):
        shapes = [frame.shape for frame in stored if frame.size]
        if not shapes or any(len(shape) != 2 for shape in shapes):
            return stored, False  # Structured arrays, or organised clouds with a point per pixel.
        layout = (settings.layout or _layout_of_list(stored, name)).replace('T', '')
        for shape in shapes if settings.layout else ():
            require_fit(layout, shape, name, settings)
        return [f.T for f in stored] if layout in ('CN', 'WH') else stored, 'H' in layout
    if stored.dtype.names and stored.ndim:
        return stored, False
    if stored.ndim == 4 and stored.shape[3] > 1:  # Organised clouds, with a point per pixel.
        return stored, False
    stored = stored[..., 0] if stored.ndim == 4 else stored
    if stored.ndim != 3:
        raise ValueError(
            f'its array has the shape {list(stored.shape)}, but should be '
            '[T, N, 3 + F] or [T, H, W]'
        )
    if settings.layout:
        require_fit(settings.layout, stored.shape, name, settings)
    layout = settings.layout or _layout_of_array(stored, name, settings, matlab)
    depth = 'H' in layout
    return stored.transpose([layout.index(axis) for axis in ('THW' if depth else 'TNC')]), depth


def organised_scan(array: np.ndarray, settings: ReaderSettings) -> np.ndarray | None:
    """Return the array as ``[H, W, C]`` if it is one organised scan, and not a video.

    A lidar's ``[rings, beams, C]`` has the same form as a video's ``[T, N, C]``, and so has the
    cloud of a depth camera with a point per pixel. Only the directions of the points differ.
    """
    if array.ndim != 3 or array.dtype.kind not in 'fi':
        return None
    for grid in (array, np.moveaxis(array, 0, 2)):
        has_columns = 3 <= grid.shape[2] <= _USUAL_COLUMNS
        if has_columns and (_has_rings(grid) or _has_rings(grid.swapaxes(0, 1))):
            if not settings.layout:
                return grid
            warnings.warn(
                f'An array of the shape {list(array.shape)} is read as a video because of --layout '
                f'{settings.layout}, but it looks like the rings of one organised scan.',
                stacklevel=1,
            )
            break
    return None


def _has_rings(grid: np.ndarray) -> bool:
    """Whether each row of ``[H, W, C]`` points sweeps around an axis at its own elevation."""
    height, width, _ = grid.shape
    if height < _FEWEST_RINGS or width < _FEWEST_BEAMS:
        return False
    sample = grid[:: math.ceil(height / _JUDGED_RINGS), :: math.ceil(width / _JUDGED_BEAMS), :3]
    with np.errstate(all='ignore'), warnings.catch_warnings():
        warnings.simplefilter('ignore', RuntimeWarning)  # A whole ring may have no returns.
        points = np.where(sample.any(axis=2, keepdims=True), sample.astype(np.float64), np.nan)
        for up, forward, left in (np.moveaxis(np.roll(points, -n, axis=2), 2, 0) for n in (2, 1)):
            turns = np.sin(np.diff(np.arctan2(left, forward), axis=1))
            turns = turns[np.isfinite(turns)]
            if len(turns) < 2 * _FEWEST_BEAMS or abs(np.sign(turns).mean()) < 0.8:
                continue
            # The origin may lie below the sensor. Each ring's cone has its tip at the sensor.
            reach = np.hypot(forward, left)
            tips = np.diff(up / reach, axis=1) / np.diff(1 / reach, axis=1)
            for above in (up, up - np.nanmedian(tips)):
                sines = above / np.hypot(above, reach)
                elevations = np.nanmedian(sines, axis=1, keepdims=True)
                if np.nanmedian(np.abs(sines - elevations)) < 0.1 * np.nanstd(elevations) > 0.001:
                    return True
    return False


def is_depth_image(shape: tuple[int, ...], settings: ReaderSettings, smooth: bool = False) -> bool:
    """Whether a table of this shape, with no header, has a line for each row of pixels.

    ``smooth`` says that neighbouring cells are alike, which puts even a narrow table in doubt.
    """
    if settings.columns or settings.layout:
        return not settings.columns and 'H' in str(settings.layout)
    if camera := settings.camera:  # A small time-of-flight sensor has as few as 4 x 4 pixels.
        pixels = (2 * camera.cx + 1) * (2 * camera.cy + 1)
        if shape[1] >= _USUAL_COLUMNS and 0.6 < shape[1] / pixels < 1.3:
            raise ValueError(
                f'each line has {shape[1]:,} cells, and so seems to be a whole depth image. '
                'Reshape the depths to [frames, height, width], and save them as a .npy file'
            )
        return shape[1] > _USUAL_COLUMNS or (min(shape) > 3 and camera.fits(*shape))
    if (shape[1] <= _USUAL_COLUMNS and not smooth) or shape[1] in _expected_widths(settings):
        return False
    raise ValueError(
        f'it has {shape[1]} columns and no header. If it is a depth image, pass --intrinsics '
        'FX,FY,CX,CY. If each row is a point, pass --layout TNC. If each row is a skeleton, name '
        'the columns, as in --columns time,head_x,head_y,head_z,neck_x,neck_y,neck_z'
    )


def require_fit(layout: str, shape: tuple[int, ...], name: str, settings: ReaderSettings) -> None:
    """Raise ``ValueError`` if an array of this shape cannot have this layout."""
    sizes = dict(zip(layout, shape, strict=True))
    if 'H' in sizes:
        fits = min(sizes['H'], sizes['W']) > _USUAL_COLUMNS or 'depth' in name
        if settings.camera and len(shape) == 3:
            own = _off_centre((sizes['H'], sizes['W']), settings.camera)
            other = min(_off_centre(size, settings.camera) for size in (shape[1:], shape[:2]))
            fits &= not (own > 0.2 and other < 0.1)
    elif sizes['C'] in _expected_widths(settings):
        fits = True
    else:
        rivals = (sizes['N'], shape[-1])
        transposed = any(3 <= length <= _USUAL_COLUMNS < sizes['C'] for length in rivals)
        is_image = settings.camera and min(sizes['N'], sizes['C']) > _USUAL_COLUMNS
        fits = 3 <= sizes['C'] <= MOST_COLUMNS and not (transposed or is_image)
    if not fits:
        raise ValueError(
            f'its array has the shape {list(shape)}, which does not fit --layout '
            f'{settings.layout}. Pass the layout that it has'
        )


def _off_centre(size: tuple[int, ...], camera: Intrinsics) -> float:
    """Return the principal point's distance from the image's centre, relative to its size."""
    return math.dist(size, (2 * camera.cy, 2 * camera.cx)) / max(math.hypot(*size), 1)


def _expected_widths(settings: ReaderSettings) -> list[int]:
    if settings.columns:
        return [len(settings.columns)]
    return [3 + len(settings.channels)] if settings.channels else []


def _layout_of_list(frames: list[np.ndarray], name: str) -> str:
    heights, widths = map(set, zip(*(frame.shape for frame in frames if frame.size), strict=True))
    unsigned = frames[0].dtype.kind == 'u'
    if min(heights | widths) > _USUAL_COLUMNS or (unsigned and 'depth' in name):
        return 'THW'
    is_column_count = len(heights) == 1 and 3 <= min(heights) <= _USUAL_COLUMNS
    if is_column_count and (len(widths) > 1 or max(widths) > _USUAL_COLUMNS):
        return settle('layout', 'TCN')
    return 'TNC'


def _layout_of_array(array: np.ndarray, name: str, settings: ReaderSettings, matlab: bool) -> str:
    first, second, third = shape = array.shape
    wide = [length > _USUAL_COLUMNS for length in shape]
    if 'depth' in name or all(wide[1:]) or (array.dtype.kind == 'u' and all(wide[:2])):
        if (camera := settings.camera) is None:
            if third <= MOST_COLUMNS and array.dtype.kind == 'f' and 'depth' not in name:
                doubt = (
                    f'its array has the shape {list(shape)}, so it could hold either points or '
                    'depth images, which need --intrinsics'
                )
                return settle('layout', 'TNC', doubt)
        else:
            time_first, time_last = _off_centre(shape[1:], camera), _off_centre(shape[:2], camera)
            matlab = time_last < time_first if time_last != time_first else matlab
        return settle('layout', 'HWT' if matlab else 'THW')
    if matlab:
        if first == 3 < second and third > 4:
            return settle('layout', 'CNT')
        return settle('layout', 'TNC' if third <= second else 'NCT')
    if wide[2]:
        return settle('layout', 'TCN')
    if not 3 <= second < third or third in _expected_widths(settings):
        return settle('layout', 'TNC')
    if second in _expected_widths(settings):
        return settle('layout', 'TCN')
    doubt = (
        f'its array has the shape {list(shape)}, so a frame could have {second} points (layout '
        f'TNC) or {third} points (layout TCN)'
    )
    return settle('layout', 'TCN' if third > 8 else 'TNC', doubt)
