import numpy as np
import pytest
import scipy.io
import torch

from fourdet.datasets import MSRAction3D, SyntheticFigures
from fourdet.engine import load_config
from fourdet.errors import FourdetError
from fourdet.registry import DATASETS
from tests.helpers import write_sdepth

PIPELINE = [
    dict(type='WindowFrames', num_frames=4),
    dict(type='SamplePoints', num_points=16),
    dict(type='PackClip'),
]
DEPTHS = np.random.default_rng(0).integers(0, 3, (6, 8, 10)) * 300


def write_video(folder, suffix, stem='a03_s02_e01_sdepth', depths=DEPTHS):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (stem + suffix)
    if suffix == '.bin':
        write_sdepth(path, depths)
    elif suffix == '.mat':
        scipy.io.savemat(path, {'depth': depths.transpose(1, 2, 0).astype(np.uint16)})
    else:
        clouds = np.empty(len(depths), object)
        for frame, image in enumerate(depths):
            pixels = [(u, v, d) for (v, u), d in np.ndenumerate(image) if d]
            clouds[frame] = np.array(
                [[(u - 5) * d / 280, (v - 4) * d / 280, d] for u, v, d in pixels]
            )
        np.savez_compressed(path, point_clouds=clouds)
    return path


def test_three_forms_give_the_same_clips(tmp_path):
    clips = []
    for suffix, stem in (('.bin', '_sdepth'), ('.mat', '_sdepth'), ('.npz', '')):
        path = write_video(tmp_path / suffix / 'Depth', suffix, f'a03_s02_e01{stem}')
        (path.parent / f'._{path.name}').write_text('left by macOS')
        before = sorted(tmp_path.rglob('*'))
        dataset = MSRAction3D(PIPELINE, data_root=tmp_path / suffix, test_mode=True)
        assert len(dataset) == 3
        assert sorted(tmp_path.rglob('*')) == before
        clips.append(dataset[1])
    assert torch.equal(clips[0]['points'], clips[1]['points'])
    assert torch.equal(clips[0]['points'], clips[2]['points'])
    sample = clips[0]['data_samples']
    assert (sample.gt_label, sample.group, sample.video) == (2, 2, 'a03_s02_e01')
    torch.testing.assert_close(clips[0]['timestamps'], torch.arange(4) / 15)


@pytest.mark.parametrize('by_name', [False, True])
def test_a_name_changes_a_test_clip_only_where_a_subclass_asks(tmp_path, by_name):
    class Named(MSRAction3D):
        seeded_by_name = by_name

    for stem in ('a03_s02_e01', 'a03_s02_e02'):
        write_video(tmp_path, '.bin', stem)
    dataset = Named(PIPELINE, data_root=tmp_path, test_mode=True)
    first, copy = (dataset.clips_of(position)[0] for position in (0, 1))
    assert torch.equal(dataset[first]['points'], dataset[first]['points'])
    assert torch.equal(dataset[first]['points'], dataset[copy]['points']) != by_name


def test_a_video_in_two_forms_counts_once(tmp_path, monkeypatch):
    for suffix in ('.bin', '.npz'):
        write_video(tmp_path / 'msr_action3d', suffix)
    monkeypatch.setenv('FOURDET_DATA', str(tmp_path))
    assert len(MSRAction3D(PIPELINE).videos) == 1


def test_cache_is_reused_until_the_file_changes(tmp_path, monkeypatch):
    write_video(tmp_path, '.bin')
    MSRAction3D(PIPELINE, data_root=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(MSRAction3D, 'read_video', None)
        assert len(MSRAction3D(PIPELINE, data_root=tmp_path)) == 3
    write_video(tmp_path, '.bin', depths=DEPTHS[:5])
    assert len(MSRAction3D(PIPELINE, data_root=tmp_path)) == 2


def test_short_videos_are_kept_and_marked(tmp_path):
    write_video(tmp_path, '.bin', 'a01_s06_e01', DEPTHS[:2])
    write_video(tmp_path, '.bin', 'a01_s06_e02', DEPTHS[:4])
    dataset = MSRAction3D(PIPELINE, 'test', tmp_path, test_mode=True)
    assert [clip['data_samples'].published for clip in dataset] == [False, True]


@pytest.mark.parametrize('suffix', ['.bin', '.mat', '.npz'])
@pytest.mark.parametrize('share', [0, 0.5])
def test_truncated_video(tmp_path, suffix, share):
    path = write_video(tmp_path, suffix)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(FourdetError, match=path.name):
        MSRAction3D(PIPELINE, data_root=tmp_path)


def test_unknown_group():
    with pytest.raises(FourdetError, match='group 9'):
        SyntheticFigures(PIPELINE, groups=[9])


def test_test_clips_depend_on_the_video_alone():
    alone = SyntheticFigures(PIPELINE, 'test', groups=[12], test_mode=True)
    among_others = SyntheticFigures(PIPELINE, 'test', test_mode=True)
    assert torch.equal(alone[-1]['points'], among_others[-1]['points'])
    training = SyntheticFigures(PIPELINE, 'test')
    assert not torch.equal(training[0]['points'], training[0]['points'])


def test_demo_data_is_marked_synthetic():
    assert SyntheticFigures(PIPELINE, groups=[1]).metainfo['synthetic']


@pytest.mark.slow
def test_real_msr_clip_counts(shared, monkeypatch):
    monkeypatch.setenv('FOURDET_DATA', str(shared / 'data'))
    cfg = load_config('p4transformer/p4t_msr')
    assert len(DATASETS.build(cfg.train_dataloader.dataset)) == 4478
    every_video = DATASETS.build(cfg.test_dataloader.dataset)
    assert (len(every_video), len(every_video.videos)) == (5356 + 10, 297)
    assert every_video[0]['points'].shape == (24, 2048, 3)
    cfg.test_dataloader.dataset.pipeline[0].short_videos = 'drop'
    assert len(DATASETS.build(cfg.test_dataloader.dataset)) == 5356
