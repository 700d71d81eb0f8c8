"""The parser of TI's packets, which serves both saved streams and live boards."""

from collections import Counter

import numpy as np
import pytest

from fourdet.io.formats.ti import PacketParser
from tests.runtime.live.stand_ins import packet, radar_points

FRAMES = [radar_points(count, seed) for seed, count in enumerate([3, 0, 7, 1])]
PACKETS = [packet(number, points) for number, points in enumerate(FRAMES)]


def parse(data, size=None):
    parser, size = PacketParser(Counter()), size or len(data)
    frames = [f for at in range(0, len(data), size) for f in parser.feed(data[at : at + size])]
    return frames, dict(parser.dropped)


def assert_frames(found, expected):
    assert list(map(len, found)) == list(map(len, expected))
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), rtol=1e-6)


def test_a_packet_written_out_by_its_specification():
    data = bytes.fromhex(
        '0201040306050807 04000503 60000000 43680a00 07000000 00000000 01000000 02000000 00000000'
        '01000000 10000000 0000803f 00000040 000000bf 0000803e'
        '07000000 04000000 9b00 e001'
    )
    assert_frames(parse(data + bytes(20))[0], [np.array([[1, 2, -0.5, 0.25, 15.5, 48]])])


@pytest.mark.parametrize('size', [1, 7, 33, None])
def test_packets_are_found_in_pieces_of_any_size_and_after_noise(size):
    frames, dropped = parse(PACKETS[2][50:] + b'\x02\x01\x04\xff' + b''.join(PACKETS), size)
    assert_frames(frames, FRAMES)
    assert dropped == {}


@pytest.mark.parametrize('size', [1, None])
@pytest.mark.parametrize('lost', [1, 5, 32])
def test_lost_bytes_cost_only_their_own_packet(lost, size):
    for at in range(len(PACKETS[2]) - lost + 1):
        cut = PACKETS[2][:at] + PACKETS[2][at + lost :]
        frames, dropped = parse(b''.join([*PACKETS[:2], cut, PACKETS[3]]), size)
        assert_frames(frames, [*FRAMES[:2], FRAMES[3]])
        assert sum(dropped.values()) == 1


def test_a_changed_byte_spoils_no_other_packet_and_gives_no_wild_point():
    for at in range(len(PACKETS[2])):
        changed = PACKETS[2][:at] + b'\x7f' + PACKETS[2][at + 1 :]
        frames, dropped = parse(b''.join([*PACKETS[:2], changed, PACKETS[3]]))
        assert_frames([*frames[:2], frames[-1]], [*FRAMES[:2], FRAMES[3]])
        assert len(frames) == 4 or sum(dropped.values()) == 1
        assert np.abs(np.concatenate(frames)[:, :4]).max() < 1000


def test_skipped_numbers_are_counted_and_a_restart_is_not():
    numbers = [7, 8, 12, 12, 0, 1]
    frames, dropped = parse(b''.join(packet(number, FRAMES[0]) for number in numbers))
    assert len(frames) == 6 and dropped == {'that never arrived': 3}


def test_side_info_is_optional_and_points_are_not():
    (frame,), _ = parse(packet(0, FRAMES[0], kinds=[6, 1]))
    assert (frame[:, :4] == FRAMES[0][:, :4]).all() and np.isnan(frame[:, 4:]).all()
    frames, (cause,) = parse(packet(0, FRAMES[0], kinds=[6]))
    assert frames == [] and 'guiMonitor' in cause
