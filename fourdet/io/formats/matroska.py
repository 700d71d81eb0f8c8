"""Depth movies in Matroska files, such as an Azure Kinect's recordings, read by PyAV."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ..columns import Frame, choose_lens, from_depth, in_one_unit
from ..decoding import check_complete, check_limit, decoding, library
from ..depth import Intrinsics, Lens
from ..settings import ReaderSettings

_KIND = 'Matroska movie'
_EBML_HEADER, _SEGMENT = b'\x1a\x45\xdf\xa3', b'\x18\x53\x80\x67'
_OTHER_TRACK = re.compile(r'(?i)(?<![a-z])(ir|infrared|colou?r|rgb|confidence)(?![a-z])')
# For each size of a Kinect's depth images: the side of its square sensor after binning, and the
# column and row at which the image is cut out of it.
_KINECT_MODES = {
    (320, 288): (512, 96, 90),
    (640, 576): (1024, 192, 180),
    (512, 512): (512, 0, 0),
    (1024, 1024): (1024, 0, 0),
}


def matroska_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the frames of the depth track. A Kinect's attached calibration is used."""
    with _opened(path) as movie:
        track = _choose_track(movie, settings.key)
        check_limit('POINTS', track.width * track.height)
        stated = _kinect_lens(movie, track)
        lens = choose_lens(stated, settings, f'The calibration in {path}')
        tags = (*movie.metadata, *track.metadata)
        units = {'x': 'mm'} if stated or any(tag.startswith('K4A_') for tag in tags) else {}
        images, number = movie.decode(track), 0
        while True:
            with decoding(_KIND):
                if (image := next(images, None)) is None:
                    return
                depth = image.to_ndarray()
            columns = in_one_unit(from_depth(depth, settings, lens), units, settings)
            yield Frame(columns, number, image.time)
            number += 1


def may_be_depth(path: Path) -> bool:
    """Whether a movie has a depth track, or is too damaged to tell."""
    with suppress(ValueError), _opened(path) as movie:
        return bool(_depth_tracks(movie)) or not movie.streams.video
    return True


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    av = library('av')
    with path.open('rb') as stream:
        # FFmpeg would take the end of a truncated file for the end of the movie.
        stream.seek(_element_size(stream, _EBML_HEADER), 1)
        check_complete(_element_size(stream, _SEGMENT), path.stat().st_size - stream.tell())
    with decoding(_KIND):
        movie = av.open(str(path.resolve()), format='matroska', metadata_errors='replace')
    with movie:
        yield movie


def _element_size(stream: IO[bytes], identifier: bytes) -> int:
    """Read the start of an element, and return its size in bytes, or 0 if that was left open."""
    start = stream.read(len(identifier) + 1)
    if start[:-1] != identifier or not start[-1]:
        raise ValueError(f'it is truncated, or is not a {_KIND}')
    length = 9 - start[-1].bit_length()
    unknown = 2 ** (7 * length) - 1
    size = int.from_bytes(start[-1:] + stream.read(length - 1), 'big') & unknown
    return 0 if size == unknown else size


def _name_of(track: Any) -> str:
    return track.metadata.get('title') or str(track.index)


def _depth_tracks(movie: Any) -> list[Any]:
    """List the tracks that may hold depths. Infrared tracks also have 16 bits, so go by name."""
    grey = [x for x in movie.streams.video if x.format and x.format.name.startswith('gray16')]
    grey = [track for track in grey if not _OTHER_TRACK.search(_name_of(track))]
    return [track for track in grey if 'depth' in _name_of(track).lower()] or grey


def _choose_track(movie: Any, wanted: str | None) -> Any:
    if not (tracks := _depth_tracks(movie)):
        found = [f'{_name_of(x)} ({x.format and x.format.name})' for x in movie.streams.video]
        raise ValueError(
            'it has no depth track, which must have one channel of 16 bits (gray16le or '
            f'gray16be). Its video tracks are: {", ".join(found) or "none"}'
        )
    chosen = [track for track in tracks if _name_of(track) == wanted] or tracks
    if len(chosen) > 1:
        names = ', '.join(map(_name_of, tracks))
        raise ValueError(f'any of its tracks {names} could hold the depths. Choose one with --key')
    return chosen[0]


def _kinect_lens(movie: Any, track: Any) -> Lens | None:
    """Read the depth camera's calibration from the attached ``calibration.json``, if it fits."""
    files = [x for x in movie.streams.attachments if x.name == 'calibration.json']
    mode = _KINECT_MODES.get((track.width, track.height))
    if not (files and mode and b'CalibrationInformation' in files[0].data):
        return None
    side, left, top = mode
    with decoding(f'{_KIND} with a calibration.json'):
        cameras = json.loads(files[0].data.rstrip(b'\0'))['CalibrationInformation']['Cameras']
        (camera,) = (x for x in cameras if x['Location'] == 'CALIBRATION_CameraLocationD0')
        parameters = map(float, camera['Intrinsics']['ModelParameters'])
        cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = parameters
    # The lengths are shares of the sensor's side, measured from the corner of the first pixel.
    intrinsics = Intrinsics(fx * side, fy * side, cx * side - left - 0.5, cy * side - top - 0.5)
    return Lens(intrinsics, (k1, k2, p1, p2, k3, k4, k5, k6))
