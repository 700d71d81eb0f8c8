"""The packets that TI's mmWave radars send over their serial port, live or saved to a file.

A packet is a header, some type-length-value items (TLVs), and padding to a multiple of 32 bytes.
All numbers are little-endian, and there is no checksum. The points can come from the out-of-box
demo of SDK 3 or later, from the people-tracking firmware, or from the low-power xWRL boards.
"""

import struct
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..columns import XYZ, Frame
from ..settings import ReaderSettings

MAGIC_WORD = bytes([2, 1, 4, 3, 6, 5, 8, 7])
CHANNELS = ('doppler', 'snr', 'noise')
_HEADER, _TLV_HEADER = struct.Struct('<8s8I'), struct.Struct('<2I')
_SIDE_INFO = 7
_PADDED_TO, _LONGEST_PACKET, _BYTES_AT_ONCE = 32, 2**20, 2**16
_DECIBELS_PER_STEP = 0.1
# No board measures this many metres, or metres per second.
_LARGEST_VALUE = 1000
# If the frame counter jumps further than this, it is damaged and does not tell how many were lost.
_LONGEST_GAP = 250
_DAMAGED, _MISSING = 'in damaged packets', 'that never arrived'


class _Header(NamedTuple):
    magic_word: bytes
    version: int
    packet_length: int
    platform: int
    frame_number: int
    cpu_cycles: int
    point_count: int
    tlv_count: int
    subframe_number: int


def has_packets(path: Path) -> bool:
    """Whether a packet begins near the start of a file. A recording may start within a packet."""
    with path.open('rb') as stream:
        return MAGIC_WORD in stream.read(_BYTES_AT_ONCE)


def ti_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the frames of a saved serial stream. They have numbers, but no times.

    Damaged packets are left out with a warning, unless they make up half of the file.
    """
    parser, count = PacketParser(dropped := Counter[str]()), 0

    def packets() -> Iterator[tuple[int, np.ndarray]]:
        with path.open('rb') as stream:
            while data := stream.read(_BYTES_AT_ONCE):
                yield from parser.numbered(data)
        yield from parser.numbered(MAGIC_WORD + bytes(_HEADER.size - len(MAGIC_WORD) - 1))

    # The subframes of a frame come as separate packets with the same number.
    for number, parts in groupby(packets(), key=lambda packet: packet[0]):
        points, count = np.concatenate([part for _, part in parts]), count + 1
        columns = zip((*XYZ, *CHANNELS), points.T, strict=True)
        yield Frame({name: x for name, x in columns if not np.isnan(x).any()}, number)
    lost = ', '.join(f'{frames:,} {cause}' for cause, frames in dropped.most_common())
    if dropped.total() - dropped[_MISSING] >= count:
        raise ValueError(
            f'it is truncated or damaged, or comes from firmware that is not supported. {count:,} '
            f'frames could be read, and these could not: {lost or "all others"}'
        )
    if lost:
        warnings.warn(f'{path} has {count:,} frames. These are left out: {lost}.', stacklevel=1)


class PacketParser:
    """Finds packets in bytes that arrive in pieces of any size, and skips the damaged ones.

    Args:
        dropped: Counts the frames that were lost, by cause.
    """

    def __init__(self, dropped: Counter[str]) -> None:
        self.dropped = dropped
        self._buffer = bytearray()
        self._expected_number: int | None = None

    def feed(self, data: bytes) -> Iterator[np.ndarray]:
        """Yield the ``[n, 6]`` points of each packet that is now complete.

        The columns are x, y, z and :data:`CHANNELS`. A channel that was not sent is NaN.
        """
        return (points for _, points in self.numbered(data))

    def numbered(self, data: bytes) -> Iterator[tuple[int, np.ndarray]]:
        """Like :meth:`feed`, but yield each packet's frame number together with its points."""
        self._buffer += data
        while self._skip_to_header():
            header = _Header(*_HEADER.unpack_from(self._buffer))
            try:
                if not self._is_whole(header.packet_length):
                    return
                points = _points_of(header, bytes(self._buffer[: header.packet_length]))
            except ValueError as cause:
                self.dropped[str(cause)] += 1
                if self._expected_number is not None:
                    self._expected_number += 1
                del self._buffer[: len(MAGIC_WORD)]
                continue
            del self._buffer[: header.packet_length]
            self._count_missing(header.frame_number)
            yield header.frame_number, points

    def _skip_to_header(self) -> bool:
        start = self._buffer.find(MAGIC_WORD)
        del self._buffer[: start if start >= 0 else 1 - len(MAGIC_WORD)]
        return len(self._buffer) >= _HEADER.size

    def _is_whole(self, length: int) -> bool:
        """Whether ``length`` bytes have arrived. If a packet begins among them, some were lost."""
        next_start = self._buffer.find(MAGIC_WORD, 1)
        if not _HEADER.size <= length <= _LONGEST_PACKET or 0 < next_start < length:
            raise ValueError(_DAMAGED)
        beyond = len(self._buffer) - length
        may_be_next_start = any(
            self._buffer.endswith(MAGIC_WORD[:size])
            for size in range(max(beyond, 0) + 1, len(MAGIC_WORD))
        )
        return beyond >= 0 and not may_be_next_start

    def _count_missing(self, number: int) -> None:
        gap = 0 if self._expected_number is None else number - self._expected_number
        if 0 < gap <= _LONGEST_GAP:
            self.dropped[_MISSING] += gap
        self._expected_number = number + 1


def _points_of(header: _Header, packet: bytes) -> np.ndarray:
    """Decode a packet's ``[n, 6]`` float32 points, or raise ``ValueError`` with the cause."""
    if (major := header.version >> 24) < 3:
        raise ValueError(f'from SDK {major}.x, whose format is not that of 3.x')
    items = _tlvs_of(header, packet)
    kind = next((kind for kind in _POINT_TLVS if kind in items), None)
    if kind is None:
        if not header.point_count:
            return np.empty((0, 6), np.float32)
        if others := sorted(kind for kind in items if kind > 300):
            raise ValueError(f'from firmware that sends the TLVs {others}, but no points')
        raise ValueError("without their points (see the configuration's guiMonitor)")
    with np.errstate(all='ignore'):
        columns = _POINT_TLVS[kind](items[kind])
        if len(columns) == 4:  # The SNR and the noise may follow in an item of their own.
            if len(columns[0]) != header.point_count:
                raise ValueError(_DAMAGED)
            if _SIDE_INFO in items:
                columns += list(_rows(items[_SIDE_INFO], '<i2', 2).T * _DECIBELS_PER_STEP)
        if len(columns[-1]) != len(columns[0]):
            raise ValueError(_DAMAGED)
        points = np.full((len(columns[0]), 6), np.nan, np.float32)
        points[:, : len(columns)] = np.transpose(columns)
        if not (np.abs(points[:, :4]) < _LARGEST_VALUE).all():
            raise ValueError(_DAMAGED)
    return points


def _tlvs_of(header: _Header, packet: bytes) -> dict[int, bytes]:
    """Return a packet's values by their types. A TLV's length does not include its own header."""
    items, offset = {}, _HEADER.size
    for _ in range(header.tlv_count):
        if offset + _TLV_HEADER.size > len(packet):
            raise ValueError(_DAMAGED)
        kind, length = _TLV_HEADER.unpack_from(packet, offset)
        offset += _TLV_HEADER.size + length
        items[kind] = packet[offset - length : offset]
    if not 0 <= len(packet) - offset < _PADDED_TO:
        raise ValueError(_DAMAGED)
    return items


def _rows(data: bytes, dtype: str, width: int) -> np.ndarray:
    """View bytes as ``[n, width]`` numbers or records."""
    if len(data) % (np.dtype(dtype).itemsize * width):
        raise ValueError(_DAMAGED)
    return np.frombuffer(data, dtype).reshape(-1, width)


def _scaled(data: bytes, record: str, unit_of_field: list[int]) -> list[np.ndarray]:
    """Decode integer records that follow 20 bytes of float32 units, and apply those units."""
    if len(data) < 20:
        raise ValueError(_DAMAGED)
    units, records = np.frombuffer(data, '<f4', 5), _rows(data[20:], record, 1)[:, 0]
    return [records[f'f{field}'] * units[unit] for field, unit in enumerate(unit_of_field)]


def _cartesian(ranges: np.ndarray, azimuths: np.ndarray, elevations: np.ndarray) -> list:
    """Convert ``[n]`` spherical coordinates in radians to x, y and z. The board looks along y."""
    level = ranges * np.cos(elevations)
    return [level * np.sin(azimuths), level * np.cos(azimuths), ranges * np.sin(elevations)]


def _spherical_points(data: bytes) -> list[np.ndarray]:
    ranges, azimuths, elevations, doppler = _rows(data, '<f4', 4).T
    return [*_cartesian(ranges, azimuths, elevations), doppler]


def _people_tracking_points(data: bytes) -> list[np.ndarray]:
    elevations, azimuths, doppler, ranges, snr = _scaled(data, 'i1,i1,<i2,<u2,<u2', [0, 1, 2, 3, 4])
    return [*_cartesian(ranges, azimuths, elevations), doppler, snr]


# For each type of TLV with points, how to get x, y, z and as many of the channels as it has.
_POINT_TLVS: dict[int, Callable[[bytes], list[np.ndarray]]] = {
    1: lambda data: list(_rows(data, '<f4', 4).T),
    301: lambda data: _scaled(data, '<i2,<i2,<i2,<i2,u1,u1', [0, 0, 0, 1, 2, 3]),
    1000: _spherical_points,
    1020: _people_tracking_points,
}
