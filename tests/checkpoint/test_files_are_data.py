"""No checkpoint or cache runs code or deletes a file. Damaged and oversized ones are refused."""

import functools
import http.server
import io
import pickle
import re
import sys
import threading
import zipfile

import numpy as np
import pytest
import torch
from mmengine.registry import DefaultScope

from fourdet.apis import init_model
from fourdet.checkpoint import read_contents, read_data
from fourdet.cli import main
from fourdet.errors import FourdetError
from fourdet.io import FrameCache, Video
from tests.helpers import (
    FINETUNE,
    Marker,
    assert_same_weights,
    build_model,
    config_file,
    log_of,
    quick_config,
    train,
)


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == '/cut.pth':
            self.send_response(200)
            self.send_header('Content-Length', '1000')
            self.end_headers()
            self.wfile.write(b'PK')
        else:
            super().do_GET()

    def log_message(self, *args):
        pass


@pytest.fixture
def url(tmp_path, monkeypatch):
    """Where a loopback server offers ``tmp_path``."""
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    monkeypatch.setenv('FOURDET_CACHE', str(tmp_path / 'cache'))
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.HTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f'http://127.0.0.1:{server.server_port}'
        server.shutdown()


@pytest.fixture(scope='module')
def trained(tmp_path_factory):
    runner = train(quick_config(FINETUNE, tmp_path_factory.mktemp('trained')))
    return f'{runner.work_dir}/epoch_1.pth', runner.model.state_dict()


@pytest.fixture
def checkpoint(trained):
    return read_contents(trained[0])


def command_line(route, config, source, folder):
    part = f'model.backbone.init_cfg.checkpoint={source}', 'model.backbone.init_cfg.prefix=backbone'
    return {
        'resume': ['train', config, '--resume', source],
        'load-from': ['train', config, '--load-from', source],
        'init_cfg': [
            'train',
            config,
            '--cfg-options',
            'model.backbone.init_cfg.type=Pretrained',
            *part,
        ],
        'test': ['test', config, source],
        'convert': ['convert-checkpoint', source, str(folder / 'converted.pth')],
    }[route]


ROUTES = ['resume', 'load-from', 'init_cfg', 'test']


@pytest.mark.parametrize('route', [*ROUTES, 'convert'])
def test_pickled_code_is_refused(route, tmp_path, url, checkpoint, capsys):
    torch.save({**checkpoint, 'extra': Marker(tmp_path / 'ran')}, tmp_path / 'a.pth')
    config = config_file(FINETUNE, tmp_path, test_dataloader__dataset__groups=[9])
    for source in (str(tmp_path / 'a.pth'), f'{url}/a.pth'):
        assert main(command_line(route, config, source, tmp_path)) == 1
        assert re.search(f'{re.escape(source)}.*pickle', capsys.readouterr().err)
    assert not (tmp_path / 'ran').exists() and not list(tmp_path.glob('cache/downloads/*'))


@pytest.mark.parametrize('zipped', [True, False])
def test_pickled_code_is_refused_from_python(tmp_path, url, monkeypatch, zipped):
    torch.save(Marker(tmp_path / 'ran'), tmp_path / 'a.pth', _use_new_zipfile_serialization=zipped)
    monkeypatch.setattr(DefaultScope, '_instance_dict', type(DefaultScope._instance_dict)())
    for source in (str(tmp_path / 'a.pth'), f'{url}/a.pth'):
        model = build_model(FINETUNE)
        model.backbone.init_cfg = {'type': 'Pretrained', 'checkpoint': source}
        for load in (model.init_weights, functools.partial(init_model, source)):
            with pytest.raises(FourdetError, match='a.pth.*pickle'):
                load()
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('route', ROUTES)
def test_stored_configs_are_neither_run_nor_imported(route, tmp_path, url, checkpoint, monkeypatch):
    code = f'open({str(tmp_path / "ran")!r}, "w")'
    (tmp_path / 'marker_module.py').write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    meta, imports = checkpoint['meta'], {'imports': ['marker_module']}
    meta.update(config=code, cfg=code, custom_imports=imports)
    meta['model']['head']['type'] = meta['test_pipeline'][0]['type'] = 'marker_module.Part'
    checkpoint['message_hub']['runtime_info']['cfg'] = code
    torch.save(checkpoint, tmp_path / 'a.pth')
    options = {'test_dataloader__dataset__groups': [9], 'train_cfg__max_epochs': 1}
    config = config_file(FINETUNE, tmp_path, default_hooks__preflight=None, **options)
    assert main(command_line(route, config, f'{url}/a.pth', tmp_path)) == 0
    with pytest.raises(FourdetError, match='marker_module'):
        init_model(f'{url}/a.pth')
    assert not (tmp_path / 'ran').exists() and 'marker_module' not in sys.modules


def resume(checkpoint, folder, **options):
    torch.save(checkpoint, folder / 'a.pth')
    options |= {'resume': True, 'load_from': str(folder / 'a.pth')}
    return train(quick_config(FINETUNE, folder / 'run', **options))


def test_resume_deletes_no_path_that_the_file_names(tmp_path, checkpoint):
    victims = [tmp_path / 'best_x_epoch_1.pth', tmp_path / 'epoch_1.pth', tmp_path / 'run/mine.pth']
    (tmp_path / 'run/epoch_').mkdir(parents=True)
    for victim in victims:
        victim.touch()
    checkpoint['message_hub']['runtime_info'].update(
        best_ckpt=str(victims[0]),
        keep_ckpt_ids=['/../../epoch_1', 7, 8, 9],
        kept_checkpoints=[str(victims[1]), '../epoch_1.pth', 'mine.pth', 7],
    )
    saving = {'save_best': 'accuracy/top1', 'max_keep_ckpts': 1}
    options = {'validation': {'groups': [2]}, 'train_dataloader__dataset__groups': [1, 2]}
    resume(checkpoint, tmp_path, default_hooks__checkpoint=saving, **options)
    assert (tmp_path / 'run/best_accuracy_top1_epoch_2.pth').exists()
    assert [victim for victim in victims if not victim.exists()] == []


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        (lambda c: c['optimizer']['state'][0].update(exp_avg=torch.ones(1)), r'exp_avg.*\[1\]'),
        (lambda c: c['optimizer']['param_groups'][0].update(lr='fast'), "lr.*'fast'"),
        (lambda c: c['optimizer']['param_groups'].pop(), 'a.pth.*optimizer'),
        (lambda c: c['meta'].update(iter=2**31), '2147483648.*train_cfg.max_epochs'),
        (lambda c: c['meta'].update(seed='zero'), 'a.pth.*seed'),
        (lambda c: c['state_dict']['head.logits.bias'].fill_(torch.nan), 'head.logits.bias.*NaN'),
        (lambda c: c.update(message_hub=[]), 'a.pth.*message_hub'),
    ],
)
def test_false_training_state_is_refused(tmp_path, checkpoint, change, cause):
    change(checkpoint)
    with pytest.raises(FourdetError, match=cause):
        resume(checkpoint, tmp_path)


def test_file_sets_no_other_attribute_of_a_scheduler(tmp_path, checkpoint, trained):
    checkpoint['param_schedulers'][1].update(step='replaced', optimizer=None)
    runner = resume(checkpoint, tmp_path)
    assert "on the config's schedule" in log_of(runner)
    assert_same_weights(runner.model.state_dict(), trained[1])


def test_a_flipped_bit_is_refused_or_changes_nothing(tmp_path):
    weights, path, refused = torch.arange(1.0, 9), tmp_path / 'a.pth', 0
    torch.save({'weights': weights}, path)
    sound = path.read_bytes()
    for place in range(len(sound)):
        for bit in (1, 16):  # 16 is also the attribute that marks a zip's entry as a folder.
            path.write_bytes(sound[:place] + bytes([sound[place] ^ bit]) + sound[place + 1 :])
            try:
                assert torch.equal(read_data(path)['weights'], weights), place
            except FourdetError as error:
                assert 'a.pth' in str(error)
                refused += 1
    assert refused > 2 * weights.nbytes


@pytest.mark.parametrize('compression', [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_file_past_the_size_limit_is_refused_unread(tmp_path, monkeypatch, compression):
    torch.save(torch.zeros(10**5), stored := io.BytesIO())
    packed = zipfile.ZipFile(tmp_path / 'a.pth', 'w', compression)
    with zipfile.ZipFile(stored) as source, packed:
        for name in source.namelist():
            packed.writestr(name, source.read(name))
    assert len(read_data(tmp_path / 'a.pth')) == 10**5
    monkeypatch.setenv('FOURDET_MAX_UNPACKED_BYTES', '100000')
    monkeypatch.delattr(zipfile.ZipFile, 'testzip')
    with pytest.raises(FourdetError, match='a.pth.*FOURDET_MAX_UNPACKED_BYTES'):
        read_data(tmp_path / 'a.pth')


def test_format_from_before_zips(tmp_path):
    torch.save({'a': torch.arange(3)}, tmp_path / 'a.pth', _use_new_zipfile_serialization=False)
    assert read_data(tmp_path / 'a.pth')['a'].tolist() == [0, 1, 2]


def test_download_is_cached(tmp_path, url, checkpoint):
    torch.save(checkpoint, tmp_path / 'a.pth')
    first = init_model(f'{url}/a.pth')
    (tmp_path / 'a.pth').unlink()
    for model in (first, init_model(f'{url}/a.pth')):
        assert_same_weights(model.state_dict(), checkpoint['state_dict'])


@pytest.mark.parametrize(
    ('name', 'cause'),
    [
        ('absent.pth', '404'),
        ('cut.pth', ''),
        ('page.html', 'checkpoint'),
        ('large.pth', 'FOURDET_MAX_UNPACKED_BYTES'),
    ],
)
def test_failed_download_leaves_nothing(tmp_path, url, monkeypatch, name, cause):
    monkeypatch.setenv('FOURDET_MAX_UNPACKED_BYTES', '2000')
    (tmp_path / 'page.html').write_text('<html>Sign in</html>')
    (tmp_path / 'large.pth').write_bytes(bytes(2001))
    with pytest.raises(FourdetError, match=f'{url}/{name}.*{cause}'):
        read_data(f'{url}/{name}')
    assert list(tmp_path.glob('cache/downloads/*')) == []


@pytest.fixture
def cache(tmp_path):
    cache = FrameCache('set', tmp_path)
    frames, labels = [np.ones((2, 3)), np.ones((3, 3))], [np.zeros(2), np.ones(3)]
    cache['key'] = Video.from_frames(frames, fps=1, point_labels=labels)
    return cache


@pytest.mark.parametrize('part', ['points', 'labels', 'frames'])
@pytest.mark.parametrize('content', ['objects', 'pickle', 'zip', 'huge', 'other shape'])
def test_cache_entry_is_data(tmp_path, cache, part, content):
    marker = np.array([Marker(tmp_path / 'ran')], object)
    huge = {'descr': '<f4', 'fortran_order': False, 'shape': (10**12, 3)}
    with open(cache.folder / f'key.{part}.npy', 'wb') as file:
        {
            'objects': lambda: np.save(file, marker),
            'pickle': lambda: pickle.dump(marker, file),
            'zip': lambda: np.savez(file, marker),
            'huge': lambda: np.lib.format.write_array_header_1_0(file, huge),
            'other shape': lambda: np.save(file, np.ones((4, 3), np.float32)),
        }[content]()
    with pytest.raises(FourdetError, match='key'):
        cache['key']
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize(
    'index', ['[1]', '{"key": "two"}', '{"key": [-1, 0]}', '[' * 10**5], ids=lambda text: text[:20]
)
def test_false_cache_index_is_redone(cache, index):
    (cache.folder / 'index.json').write_text(index)
    assert cache.count_frames(['key']).tolist() == [[2, 0]]
