import numpy as np
import pytest

from fourdet.datasets.catalog import list_recordings
from fourdet.datasets.manifest import read_manifest
from fourdet.datasets.selection import Selection
from fourdet.io.manifest import is_manifest
from fourdet.io.sources import Source
from fourdet.spec.segment import Segment


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / 'list.csv').write_bytes(text.encode())
        return read_manifest(tmp_path / 'list.csv')

    return read_text


@pytest.mark.parametrize(
    ('header', 'cells', 'interval'),
    [
        ('start;end', '1:05;1:07,5', (65, 67.5, False)),
        ('start;end', '59:59;1:00:01', (3599, 3601, False)),
        ('start (mm:ss);end (mm:ss)', '0;75:00', (0, 4500, False)),
        ('start (hh:mm:ss);end (hh:mm:ss)', '00:01:05;00:01:07', (65, 67, False)),
        ('start (hh:mm);end (hh:mm)', '0:05;1:00', (300, 3600, False)),
        ('start (min);end (min)', '1:30;2', (90, 120, False)),
        ('start;end', '1,500;2,750', (1.5, 2.75, False)),
        ('onset;duration', '1:05;2.5', (65, 67.5, False)),
        ('offset;duration', '3;2', (3, 5, False)),
        ('onset;offset;duration', '3;5;2', (3, 5, False)),
        ('start;Duration (ms)', '3;250', (3, 3.25, False)),
        ('start_ms;length', '3000;250', (3, 3.25, False)),
        ('start_ms;end_ms', '1700000000000;1700000000500', (1.7e9, 1.7e9 + 0.5, False)),
        ('first frame;duration (frames)', '10;5', (10, 14, True)),
        ('start_frame;duration', '10;5', (10, 14, True)),
        ('start_frame;end_frame;start;end', '10;14;1;1.5', (10, 14, True)),
    ],
)
def test_intervals(read, header, cells, interval):
    start, end, in_frames = interval
    timing = {'frames': range(start, end + 1)} if in_frames else {'start': start, 'end': end}
    (row,) = read(f'path;label;{header}\na;wave;{cells}').rows
    assert row.segment == Segment(**timing, label='wave')


@pytest.mark.parametrize(
    ('header', 'cells', 'message'),
    [
        ('start,end', '1:75,2:00', "'1:75' for start"),
        ('start,end', '0:01:00:12,0:01:02:00', '0:01:00:12'),
        ('start,end', '12:00:05 AM,12:00:09 AM', '12:00:05 AM'),
        ('start (mm:ss),end (mm:ss)', '1.30,1.45', "'1.30' for start .mm:ss."),
        ('start,end', '1,inf', "'inf' for end"),
        ('start,end', '"1,200","1,350"', "'1,200' for start, which is ambiguous"),
        ('start_ms,end_ms', '1.200,1.350', 'ambiguous'),
        ('start_frame,end_frame', '1.200,1.350', 'ambiguous'),
        ('start,end', '"1,5",2.5', 'one decimal mark'),
        ('start_frame,end_frame', '0:05,0:07', "'0:05' for start_frame"),
        ('start_frame,duration', '10,0.5', 'must count frames'),
        ('start_frame,duration (s)', '10,2', 'intervals need'),
        ('start,duration', '3,-1', 'not before it'),
        ('subject,person', '1,2', "two columns for 'group': ..subject., .person.."),
        ('group', '#N/A', "line 2 has '#N/A' for group"),
        ('group', '\x1b[32manna', 'colour codes'),
        ('notes', '"5 cm\nb,push,fine', 'quote'),
        ('notes', 'one,two', 'line 2 has more cells'),
        ('notes', '"two\nlines"\n\nb,,', 'line 5 has no label'),
    ],
)
def test_what_would_be_misread(read, header, cells, message):
    with pytest.raises(ValueError, match=message):
        read(f'path,label,{header}\na,wave,{cells}')


@pytest.mark.parametrize(
    'text',
    [
        'File and label list\npath,label\na,wave\nb,wave',
        '"File\nname",label\ra,wave\rb,wave\r',
        'path,label\na,wave\0\n\ufeffpath,label\nb,wave\u200b',
        'path,label\na,wave,,\n\nb,wave,,,,',
        'path|label\na|wave\nb|wave',
        'path label\n\n  a "wave" \n \nb wave',
        '# path label\na\twave\nb   wave\n',
        'path,notes,label,notes\na,"two\nlines",wave,\nb,,wave',
    ],
)
def test_tables_as_people_save_them(read, text):
    assert [(row.path, row.label) for row in read(text).rows] == [('a', 'wave'), ('b', 'wave')]


def test_names_that_pandas_would_convert_stay_as_written(read):
    rows = read('path,label,group\n007,NA,1.50\n1e3,None,nan').rows
    assert [row[:4] for row in rows] == [(2, '007', 'NA', '1.50'), (3, '1e3', 'None', 'nan')]


def test_a_header_alone_is_refused(read):
    with pytest.raises(ValueError, match='no recordings'):
        read('path,label')


def test_a_duration_alone_is_no_interval(read):
    manifest = read('path,label,duration,length\na,wave,2.5,25')
    assert manifest.rows[0].segment is None and manifest.unused_columns == ['duration', 'length']


def test_a_table_of_points_is_no_manifest(tmp_path):
    (tmp_path / 'a.csv').write_text('sequence,label,x,y,z\n1,2,3,4,5')
    assert not is_manifest(tmp_path / 'a.csv')


AGGREGATED = 'Observation id|Media file name|Subject|Behavior|Behavior type|Start (s)|Stop (s)'
TABULAR = 'Observation id|Subject|Behavior|Behavior type|Time'


def boris(header, *rows, delimiter=','):
    return '\n'.join([header, *rows]).replace('|', delimiter)


@pytest.mark.parametrize('delimiter', ',;\t')
@pytest.mark.parametrize(
    'lines',
    [
        [
            AGGREGATED,
            *(f'day 1|a.mp4|{x}' for x in ('Ann|sit|STATE|1.500|4.000', '|nod|POINT|2|2')),
        ],
        [TABULAR, *(f'day 1|Ann|{x}' for x in ('sit|START|1.5', 'nod|POINT|2', 'sit|STOP|4'))],
    ],
    ids=['aggregated', 'tabular'],
)
def test_events_from_boris(read, tmp_path, lines, delimiter):
    manifest = read(boris(*lines, delimiter=delimiter))
    assert is_manifest(tmp_path / 'list.csv')
    rows = [(row.path, row.group, row.segment) for row in manifest.rows]
    assert rows == [('day 1', 'Ann', Segment(1.5, 4, label='sit'))]
    assert not manifest.unused_columns and ['nod' in x for x in manifest.warnings] == [True]


@pytest.mark.parametrize(
    ('subjects', 'groups', 'warns'),
    [
        (['No focal subject', '', 'No focal subject'], [None] * 3, False),
        (['No focal subject', 'Ann', 'Bo'], ['Ann', 'Ann', 'Bo'], False),
        (['Ann', 'Ann', ''], ['Ann', 'Ann', 'No focal subject'], True),
    ],
)
def test_observations_without_a_subject(read, subjects, groups, warns):
    rows = (f'{name}||{who}|sit|STATE|1|2' for name, who in zip('aab', subjects, strict=True))
    manifest = read(boris(AGGREGATED, *rows))
    assert [row.group for row in manifest.rows] == groups and bool(manifest.warnings) == warns


@pytest.mark.parametrize(
    ('lines', 'named'),
    [
        ([AGGREGATED, 'a||Ann|sit|STATE|1|2', 'a||Bo|sit|STATE|3|4'], "'a'.*Ann.*Bo"),
        ([AGGREGATED, 'a||Ann|sit|STATE|1|NA'], "line 2 .*'NA'"),
        ([AGGREGATED, 'a||Ann|nod|POINT|1|1'], 'point events'),
        ([TABULAR, 'a|Ann|sit|START|1'], "line 2 .*'sit'"),
        ([TABULAR, 'a|Ann|sit|START|1', 'a|Ann|sit|START|2'], "line 3 .*'sit'"),
        (['Observation id|Behavior|Total duration (s)', 'a|sit|7'], 'aggregated events'),
    ],
)
def test_events_from_boris_that_cannot_be_used(read, lines, named):
    with pytest.raises(ValueError, match=named):
        read(boris(*lines))


@pytest.mark.parametrize(
    'lines',
    [
        [
            'Tier|Begin Time - hh:mm:ss.ms|Begin Time - ss.msec|End Time - hh:mm:ss.ms'
            '|End Time - ss.msec|Annotation|File|File Path',
            'hand|00:00:01.500|1.5|00:00:04.000|4.0|sit|a.eaf|C:/study/a.eaf',
        ],
        ['Begin Time - ss.msec|Duration - msec|Annotation|File', '1.5|2500|sit|a.eaf'],
        ['video|behaviour|onset|offset', 'movies/a.MP4|sit|1.5|4', 'movies/b.MP4|sit|1|2'],
        ['path|label|annotation|start|end', 'a|sit|hard to see|1.5|4'],
        ['Observation id|Source|Behavior|Start (s)|Stop (s)', 'first|player #1:a.mp4|sit|1.5|4'],
        [
            'Observation id|first',
            'Time|Media file path|Subject|Behavior|Status',
            *('1.5|C:/a.mp4||sit|START', '4|C:/a.mp4||sit|STOP'),
        ],
    ],
)
def test_intervals_from_tools_that_annotate_a_movie(tmp_path, lines):
    for name in 'ab':
        np.save(tmp_path / f'{name}.npy', np.ones((5, 20, 3)))
    (tmp_path / 'list.tsv').write_text('\n'.join(lines).replace('|', '\t'))
    catalog = list_recordings(tmp_path, Source(), None, 'list.tsv', Selection(exclude='b.npy'))
    found = [(entry.name, entry.segments) for entry in catalog.entries]
    assert found == [('a.npy', [Segment(1.5, 4, label='sit')])]
