"""``fourdet download``, against a server on this machine. All files here are made up."""

import dataclasses
import errno
import hashlib
import io
import shutil
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from fourdet import datasets
from fourdet.cli import main
from fourdet.datasets.download import find_fault
from fourdet.datasets.origins import ORIGINS
from fourdet.transforms import SpreadFrames
from tests import formats
from tests.helpers import ROOT

PIPELINE = [SpreadFrames(2)]
MSR = Path('data/msr_action3d')


def mat_file(depth):
    scipy.io.savemat(stream := io.BytesIO(), {'depth': np.full((4, 4, 3), depth, 'u2')})
    return stream.getvalue()


VIDEOS = {'a01_s01_e01_sdepth.mat': mat_file(500), 'a02_s01_e01_sdepth.mat': mat_file(600)}


def zipped(files):
    """As GitHub serves a commit: under one extra folder, and with files that are not wanted."""
    with zipfile.ZipFile(stream := io.BytesIO(), 'w') as archive:
        for name, content in {**files, 'train.m': b'code'}.items():
            archive.writestr(f'repository-commit/{name}', content)
    return stream.getvalue()


def msr_zip(videos=VIDEOS):
    return zipped({f'MSR-Action3D/{name[:3]}/{name}': x for name, x in videos.items()})


def shrink(monkeypatch, name, **changes):
    """Let the dataset consist of one file of each kind."""
    repository = ORIGINS[name].repository
    files = {pattern: min(least, 1) for pattern, least in repository.files.items()}
    repository = dataclasses.replace(repository, **{'files': files, **changes})
    monkeypatch.setitem(ORIGINS, name, dataclasses.replace(ORIGINS[name], repository=repository))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(self.server.status)
        if self.server.promised:
            self.send_header('Content-Length', self.server.promised)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """The mirror for every test here, so that none can reach a real address."""
    lines = ''.join(f'{hashlib.sha256(x).hexdigest()}  {name}\n' for name, x in VIDEOS.items())
    shrink(monkeypatch, 'msr_action3d', sha256=hashlib.sha256(lines.encode()).hexdigest())
    monkeypatch.chdir(tmp_path)
    with HTTPServer(('127.0.0.1', 0), Handler) as server:
        server.asked, server.body, server.status, server.promised = [], msr_zip(), 200, None
        server.url = f'http://127.0.0.1:{server.server_port}'
        monkeypatch.setenv('FOURDET_MIRROR', server.url)
        monkeypatch.setenv('no_proxy', '127.0.0.1')
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_reader_finds_a_download_and_a_second_run_does_nothing(server, capsys):
    assert main(['download', 'MSR-Action3D']) == 0
    said = capsys.readouterr().out
    assert said.index('Terms') < said.index('unofficial') < said.index(str(MSR))
    assert {path.name: path.read_bytes() for path in MSR.iterdir()} == VIDEOS
    assert len(datasets.MSRAction3D(PIPELINE)) == 2
    assert main(['download', 'msr_action3d']) == 0
    assert server.asked == ['/msr_action3d.zip']


def test_the_folder_and_the_address_can_be_chosen(server, monkeypatch):
    monkeypatch.setenv('FOURDET_DATA', 'shared')
    assert main(['download', 'msr', '--url', f'{server.url}/other.zip']) == 0
    assert len(datasets.MSRAction3D(PIPELINE)) == 2 and server.asked == ['/other.zip']
    Path('empty/msr_action3d').mkdir(parents=True)
    for root in ('disk', 'empty/msr_action3d'):
        assert main(['download', 'msr', '--data-root', root]) == 0
        assert len(datasets.MSRAction3D(PIPELINE, data_root=root)) == 2
    assert not Path('data').exists()


@pytest.mark.parametrize(
    'fault',
    [
        {'body': msr_zip()[:300], 'promised': len(msr_zip())},
        {'body': msr_zip()[:300]},
        {'body': msr_zip().replace(b'MATLAB', b'MATLAX')},
        {'body': msr_zip({**VIDEOS, 'a02_s01_e01_sdepth.mat': mat_file(601)})},
        {'body': msr_zip(dict(list(VIDEOS.items())[:1]))},
        {'body': msr_zip({})},
        {'body': b'<html>Sign in</html>'},
        {'status': 404},
    ],
    ids=['cut', 'cut silently', 'damaged', 'changed', 'one lost', 'none', 'a page', 'not found'],
)
def test_a_bad_download_leaves_nothing(server, capsys, fault):
    vars(server).update(fault)
    assert main(['download', 'msr_action3d']) == 1
    assert server.url in capsys.readouterr().err
    assert list(Path('data').iterdir()) == []


@pytest.mark.parametrize('step', ['pooch.HTTPDownloader.__call__', 'shutil.copyfileobj'])
def test_a_full_disk_leaves_nothing(monkeypatch, capsys, step):
    def fail(*args):
        raise OSError(errno.ENOSPC, 'No space left on device')

    monkeypatch.setattr(step, fail)
    assert main(['download', 'msr_action3d']) == 1
    assert '--data-root' in capsys.readouterr().err
    assert list(Path('data').iterdir()) == []


def test_what_a_killed_run_left_is_not_used():
    Path('data/.msr_action3d.partial').mkdir(parents=True)
    Path('data/.msr_action3d.partial/a03_s01_e01_sdepth.mat').write_bytes(b'cut')
    assert main(['download', 'msr_action3d']) == 0
    assert sorted(path.name for path in Path('data').rglob('*')) == [*VIDEOS, MSR.name]


@pytest.mark.parametrize('own', ['data/msr_action3d', 'data/msr_action3d/a01_s01_e01_sdepth.mat'])
def test_a_users_files_are_left_alone(server, capsys, own):
    Path(own).parent.mkdir(parents=True)
    Path(own).write_text('mine')
    assert main(['download', 'msr_action3d']) == 1
    assert str(MSR) in capsys.readouterr().err
    assert Path(own).read_text() == 'mine' and server.asked == []


def test_shrec_lands_with_its_whole_training_list(server, monkeypatch, capsys):
    formats.write_shrec(source := Path.cwd(), processed=True)
    whole = datasets.SHREC17(PIPELINE, data_root=source).videos
    listing = source / 'SHREC2017/train_gestures.txt'
    shutil.copy(listing, listing.with_name('backup_train_gestures.txt'))
    listing.write_text(listing.read_text().splitlines()[0])
    files = [path for path in source.rglob('*') if path.is_file()]
    server.body = zipped({x.relative_to(source).as_posix(): x.read_bytes() for x in files})
    assert main(['download', 'shrec17']) == 1  # It has far fewer than 2,800 videos.
    shrink(monkeypatch, 'shrec17')
    assert main(['download', 'shrec17']) == 0
    assert 'no checksum' in ' '.join(capsys.readouterr().out.split())
    assert len(datasets.SHREC17(PIPELINE).videos) == len(whole) > 1


@pytest.mark.parametrize(
    ('kind', 'files'),
    [
        ('MHomeGes', ['longGes_1.2m/804/point_804_1.2m_z.csv', 'dailyRandom/point_804_tiny.csv']),
        ('MTransSee', ['experimental_scenario_without_reflectors/1_positionFree/1_1.2m_CR.csv']),
    ],
)
def test_radar_sets_land_readable(server, monkeypatch, kind, files):
    rows = ''.join(f'{frame},1,0.1,1.2,0.3,0.5,9\n' for frame in [*range(5), *range(30, 35)])
    server.body = zipped(dict.fromkeys(files, f'Frame #,# Obj,X,Y,Z,Doppler,Intensity\n{rows}'))
    shrink(monkeypatch, kind.lower())
    assert main(['download', kind]) == 0
    assert getattr(datasets, kind)(PIPELINE).videos


def test_other_datasets_are_listed_and_explained(server, capsys):
    assert main(['download']) == 0
    listed = capsys.readouterr().out
    manual = (ROOT / 'docs/datasets.md').read_text()
    for name, origin in ORIGINS.items():
        assert name in listed and origin.page.split()[0] in manual
        if not origin.repository:
            assert main(['download', name]) == 1
            assert origin.page in capsys.readouterr().out
    assert main(['download', 'kinetics']) == 1
    assert server.asked == [] and not Path('data').exists()


def test_the_checksum_is_that_of_the_real_msr_action3d(shared, monkeypatch):
    monkeypatch.undo()
    assert find_fault(ORIGINS['msr_action3d'].repository, shared / 'data/msr_action3d') is None
