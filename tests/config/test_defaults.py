"""Recipes of papers state the papers' settings, and all others get the more robust defaults."""

import pytest

from fourdet.checkpoint import describe_model
from fourdet.config.recipes import shipped_configs
from fourdet.engine import load_config

LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')
PAPERS = [
    *('p4transformer/p4t_ntu60', 'pst_transformer/pst_msr', 'pptr/pptr_hoi4d', 'gats/gats_msr'),
    *('gats/gats_ntu60', 'uni4d/p4t_msr_pretrain', 'uni4d/p4t_shrec28_transfer'),
    *('pstnet/pstnet_msr', 'motion_pointnet/motion-pointnet_msr', 'mamba4d/mamba4d_msr'),
]
OURS = ['gats/gats-tiny_msr', 'pptr/pptr-small_msr', 'uni4d_plus/p4t_msr_pretrain']


@pytest.mark.parametrize('recipe', PAPERS + OURS)
def test_only_papers_keep_the_weaker_settings(recipe):
    cfg, robust = load_config(recipe), recipe in OURS
    meta = describe_model(cfg.model, cfg.test_dataloader.dataset.pipeline, None).to_meta()
    embedder, (frames, points, *_) = meta['model']['embedder'], meta['test_pipeline']
    assert (embedder['empty_ball'] == 'nearest') == bool(embedder['min_neighbors']) == robust
    assert embedder.get('reweight', robust) == embedder.get('normalize_time', robust) == robust
    assert points['systematic'] == robust
    assert frames.get('step', 1) == 1 or frames['cover'] == robust


@pytest.mark.parametrize(
    'recipe', ['uni4d/p4t_msr_pretrain', 'uni4d/p4t_ntu60_pretrain', 'pptr/pptr_hoi4d']
)
def test_an_edit_reaches_one_pipeline(recipe, tmp_path):
    edit = '_base_.val_dataloader.dataset.pipeline[1].num_points = 7'
    (tmp_path / 'mine.py').write_text(f"_base_ = 'fourdet::{recipe}.py'\n{edit}")
    cfg = load_config(tmp_path / 'mine.py')
    edited = [cfg[key]['dataset']['pipeline'][1]['num_points'] == 7 for key in LOADERS]
    assert edited == [False, True, False]


def test_loaded_recipes_share_no_step_between_loaders():
    for name in shipped_configs():
        loaders = filter(None, map(load_config(name).get, LOADERS))
        steps = [step for loader in loaders for step in loader.dataset.pipeline]
        assert len(set(map(id, steps))) == len(steps), name
