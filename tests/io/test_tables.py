import numpy as np
import pytest

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from tests.recordings import NUMBERS, assert_frames, sample_frames, table_text

READER = RecordingReader(fps=10, channels=['intensity'])
CLEAN = table_text(sample_frames(), NUMBERS)
HEADER, *ROWS = CLEAN.splitlines()
AS_PEOPLE_SAVE_IT = {
    'semicolons': CLEAN.replace(',', ';').replace('.', ','),
    'quoted commas': '"' + CLEAN.replace(',', '","').replace('.', ',').replace('\n', '"\n"')[:-1],
    'tabs': CLEAN.replace(',', '\t'),
    'mark and CRLF': '\ufeff' + CLEAN.replace('\n', '\r\n'),
    'other names': CLEAN.replace(HEADER, 'Frame #, X (m), Y [m], POS_Z, INTENSITY'),
    'title': f'sep=,\nMessung März, Gerät 2\n\n{CLEAN}',
    'blank rows': CLEAN.replace('\n', '\n,,,,\n\n'),
    'trailing commas': CLEAN.replace('\n', ',\n'),
    'notes': '\n'.join([f'{HEADER},note', *(f'{row},"a, b."' for row in ROWS)]),
    'a late note': '\n'.join(
        [
            f'{HEADER},note',
            *(f'{row},{n if n % 7 == 1 else "ok" * (n > 0)}' for n, row in enumerate(ROWS)),
        ]
    ),
    'index': '\n'.join([f',{HEADER}', *(f'{n},{row}' for n, row in enumerate(ROWS))]),
    'joined files': '\n'.join([HEADER, *ROWS[:8], HEADER, *ROWS[8:]]),
    'minus signs': CLEAN.replace('-', '\N{MINUS SIGN}'),
}


@pytest.mark.parametrize('form', AS_PEOPLE_SAVE_IT)
def test_tables_as_people_save_them(tmp_path, form):
    (tmp_path / 'a b.CSV').write_bytes(AS_PEOPLE_SAVE_IT[form].encode())
    video = READER.read(tmp_path / 'a b.CSV').video
    assert_frames(video, sample_frames())
    assert video.timestamps.tolist() == [0.1, 0.2, 0.3, 1.0, 1.1]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (CLEAN.encode('utf-16'), 'UTF-8'),
        (f'März\n{CLEAN}'.encode('cp1252'), 'UTF-8'),
        (b'frame,x,y,z\n1,0,5,1,5,2,5\n', 'line 2 .*7'),
        (b'frame;x;y;z\n1;0,5;1;2\n1;1.234;1;2\n', "line 3.*'1.234'.*--decimal"),
        (b'frame,x,y,z\n1,1,2,3\nTotal,1,2,3\n', "line 3.*frame.*'Total'"),
        (b'frame,x,y,z\n1,1,2,3\n,1,2,3\n', 'line 3 .*frame'),
        (b'frame,x,y,z\n1,1,2,3\n2,1', 'line 3 .*2 .*4'),
        (b'frame,x,y,z\n\n1,1,2,3\n \n\n1,1,two,3\n', "line 6.*y.*'two'"),
        (b'# a\n1 2 3\n# b\n\n1 2 3 # c\n1 2 x\n', "line 6.*'x'"),
        (b'frame,x,y,z\n1,True,2,3\n', "line 2.*'True'"),
        (b'frame,x,y,z\n1,1_0,2,3\n', "line 2.*'1_0'"),
        (b'frame,x,X,y,z\n', "'x'.*'X'"),
        (b'a,b\n1,2\n', "'a,b'"),
        (b'frame,x,y,z\n', 'points'),
        (b'frame,x,y,z\n1,1,2,3\n', "'intensity'"),
    ],
)
def test_tables_that_cannot_be_read(tmp_path, text, message):
    (tmp_path / 'a.csv').write_bytes(text)
    with pytest.raises(FourdetError, match=f'a.csv: .*{message}'):
        READER.read(tmp_path / 'a.csv')


@pytest.mark.parametrize(
    ('header', 'values'),
    [
        ('Time', [0, 0.25, 0.5, 2, 2.25]),
        ('time (ms)', [0, 250, 500, 2000, 2250]),
        ('timestamp', [1700000000000 + ms for ms in (0, 250, 500, 2000, 2250)]),
        ('t', [f'2024-03-01T10:00:{s:05.2f}Z' for s in (0, 0.25, 0.5, 2, 2.25)]),
    ],
)
def test_time_column(tmp_path, header, values):
    (tmp_path / 'a.csv').write_text(
        table_text(sample_frames(), values, f'{header},x,y,z,intensity')
    )
    times = READER.read(tmp_path / 'a.csv').video.timestamps
    assert (times - times[0]).tolist() == [0, 0.25, 0.5, 2, 2.25]


def test_rows_in_another_order(tmp_path):
    (tmp_path / 'a.csv').write_text(
        '\n'.join([HEADER, *np.random.default_rng(0).permutation(ROWS)])
    )
    video = READER.read(tmp_path / 'a.csv').video
    assert [sorted(f.tolist()) for f in video] == [sorted(f.tolist()) for f in sample_frames()]


def test_pauses_and_a_counter_that_restarts(tmp_path):
    frames = sample_frames() * 2
    (tmp_path / 'a.csv').write_text(table_text(frames, [5, 6, 14, 23, 24, 25, 5, 6, 7, 8]))
    reader = RecordingReader(channels=['intensity'], split_gap=8)
    video = reader.read(tmp_path / 'a.csv').video
    assert_frames(video, frames)
    assert reader.pieces(video) == [(0, 3), (3, 6), (6, 10)]
    assert_frames(video.cut(3, 6), frames[3:6])


@pytest.mark.parametrize(
    ('name', 'text', 'message'),
    [
        ('a.xyz', 'id east north up\n1 2 3 4\n', 'line 1 .*--columns'),
        ('a.csv', 'frame,x,y,z,intensity\n1,1,2,3,\n', 'intensity.*--channels'),
        ('a.csv', 'time (hours),x,y,z\n1,1,2,3\n', 'hours'),
    ],
)
def test_what_would_be_misread(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(FourdetError, match=message):
        READER.read(tmp_path / name)


@pytest.mark.parametrize(('delimiter', 'mark'), [(',', '.'), (';', ','), (';', '.'), ('\t', ',')])
def test_a_decimal_mark_that_first_appears_far_below_the_header(tmp_path, delimiter, mark):
    rows = ['xyz', *['123'] * 150, ['4', f'1{mark}250', f'0{mark}5']]
    (tmp_path / 'a.csv').write_text('\n'.join(map(delimiter.join, rows)))
    points = RecordingReader().read(tmp_path / 'a.csv').video.points
    assert points[-2:].tolist() == [[1, 2, 3], [4, 1.25, 0.5]]


def test_the_other_mark_only_separates_thousands(tmp_path):
    (path := tmp_path / 'a.csv').write_text('x;y;z\n1.234,5;1;2\n')
    assert RecordingReader(decimal=',').read(path).video.points.tolist() == [[1234.5, 1, 2]]
    path.write_text('x;y;z\n1.234,5;1;2\n1.5;1;2\n')
    with pytest.raises(FourdetError, match="a.csv.*line 3.*'1.5'"):
        RecordingReader(decimal=',').read(path)


def test_a_column_of_german_dates_is_text(tmp_path):
    (tmp_path / 'a.csv').write_text('Datum;x;y;z\n01.03.2024;0,5;1;2\n')
    assert RecordingReader().read(tmp_path / 'a.csv').video.points.tolist() == [[0.5, 1, 2]]
