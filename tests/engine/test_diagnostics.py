"""Pre-training shows whether it learns from the video."""

import pytest

from fourdet.analysis.pictures.logs import choose_curves, read_curves
from fourdet.engine import load_config
from fourdet.engine.hooks.diagnostics import findings
from fourdet.models.diagnostics import diagnose_pretraining
from fourdet.structures import Clip
from tests.helpers import (
    FINETUNE,
    PRETRAIN,
    assert_same_weights,
    log_of,
    small_config,
    train,
    warned,
)

PLUS = 'demo/p4t-tiny_varied-figures_pretrain'


@pytest.fixture(scope='module')
def improved(tmp_path_factory):
    options = {
        'work_dir': str(tmp_path_factory.mktemp('plus')),
        'train_cfg.max_epochs': 7,
        'param_scheduler.0.end': 1,
        'param_scheduler.1.begin': 1,
    }
    return train(load_config(PLUS, options))


def least_context_gain(runner):
    loader = runner.val_dataloader
    batch = loader.collate_fn([loader.dataset[index] for index in range(0, 288, 13)])
    clip = Clip.from_batch(runner.model.data_preprocessor(batch))
    measured = diagnose_pretraining(runner.model.eval(), clip)
    return min(measured['context_gain_geometry'], measured['context_gain_latent'])


@pytest.mark.slow
def test_the_improved_recipe_uses_its_context_and_a_blinded_copy_does_not(improved):
    assert least_context_gain(improved) > 15
    blind = improved.model.neck.projection.register_forward_hook(lambda *io: 0 * io[-1])
    try:
        assert least_context_gain(improved) == pytest.approx(0, abs=1e-3)
    finally:
        blind.remove()


@pytest.mark.slow
def test_the_improved_recipe_beats_an_untrained_encoder(improved):
    curves = choose_curves({'run': read_curves(improved.work_dir)}, None)['run']
    assert {'context_gain_geometry', 'context_gain_latent', 'encoder_token_cosine'} <= set(curves)
    # An untrained model scores near 90, so this removes over a third of its errors.
    assert curves['probe/linear'].values[7] > curves['probe/linear'].baseline + 4
    assert 'pretraining.md' not in log_of(improved)


def test_a_run_that_learns_nothing_says_so(tmp_path):
    cfg = small_config(PRETRAIN, tmp_path, optim_wrapper__optimizer__lr=0)
    cfg.param_scheduler = None
    runner = train(cfg)
    curves = read_curves(tmp_path)
    assert warned(runner, 'geometry') and warned(runner, 'probe/knn.*pretraining.md')
    # Its weights never moved, so they are the untrained ones.
    assert curves['probe/knn'].baseline == curves['probe/knn'].values[2]


def test_findings_without_probes():
    assert findings({'context_gain_geometry': 40, 'encoder_token_cosine': 0.3}) == []
    measure, verdict = findings({'encoder_token_cosine': 0.999})
    assert '0.999' in measure and 'pretraining.md' in verdict


def test_diagnostics_change_no_weight(tmp_path):
    hooks = {'with': {}, 'without': None}
    runs = [
        train(small_config(PRETRAIN, tmp_path / name, default_hooks__diagnostics=hook))
        for name, hook in hooks.items()
    ]
    assert ['context_gain' in log_of(run) for run in runs] == [True, False]
    assert_same_weights(*(run.model.state_dict() for run in runs))


@pytest.mark.slow
def test_test_metrics_have_them_in_pretraining_alone(improved, tmp_path):
    assert improved.test()['diagnostics/context_gain_geometry'] > 15
    assert not any('diagnostics' in key for key in train(small_config(FINETUNE, tmp_path)).test())
