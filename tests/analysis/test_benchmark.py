"""The benchmarks run and report. What they measure is not asserted."""

import json

import pytest

from fourdet.analysis.benchmark import step
from fourdet.cli import main
from tests.helpers import FINETUNE, PRETRAIN, config_file


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    monkeypatch.setattr('fourdet.analysis.benchmark.measure._PEAK_SIZE', {'cpu': 64, 'cuda': 64})
    monkeypatch.setattr('fourdet.analysis.benchmark.measure._LEAST_SECONDS', 0)

    def run(*arguments):
        out = tmp_path / 'figures.json'
        assert main(['benchmark', *arguments, '--repeats', '2', '--out', str(out)]) == 0
        report = json.loads(out.read_text())
        assert report['machine']['mm_gflops'] > 0
        assert all(row['ms'] > 0 for row in report['rows'])
        return report['rows']

    return run


@pytest.mark.slow
def test_operators(benchmark, monkeypatch):
    monkeypatch.setattr('fourdet.analysis.benchmark.operators._CLOUDS', [(512, 16, 0.3)])
    rows = [row for row in benchmark('ops') if not row['variant'].startswith('fpsample')]
    assert len({row['case'] for row in rows}) == 3
    assert all(row['same_result'] for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize('recipe', [PRETRAIN, 'pptr/pptr-tiny_msr-joined', 'demo/p4t-tiny_scenes'])
def test_step(benchmark, recipe, capsys):
    ours, *_, plain = benchmark('step', recipe)
    assert 0 < ours['saved_mb'] < plain['saved_mb'] and plain['gflop'] > 0
    assert 'float32' in capsys.readouterr().out


def test_ratios_of_known_times(monkeypatch):
    # 50 and 200 ms for 10 GFLOP, on a machine whose peak is 400 GFLOP/s.
    measured = {'float32': {'ms': 50.0}, 'plain': {'ms': 200.0, 'gflop': 10.0}}
    monkeypatch.setattr(step, 'has_bf16', lambda device: False)
    monkeypatch.setattr(step, '_measure', lambda cfg, variant, *_: measured[variant])
    ours, plain = step.measure_step(None, None, 'cpu', 1, {'mm_gflops': 400.0}, True, False)
    assert (ours['speed_up'], ours['clips_a_second'], ours['share_of_peak']) == (4, 20, 0.5)
    assert (plain['speed_up'], plain['share_of_peak']) == (1, 0.125)


def test_scaling(benchmark):
    rows = benchmark('scaling', FINETUNE, '--frames', '4')
    assert [row['frames'] for row in rows] == [4, 4, 4, 12, 40, 4, 4]
    assert all(0.7 < row['memory_exponent'] < 1.01 for row in rows[1:])


def test_latency_and_loader(benchmark, tmp_path):
    config = config_file(FINETUNE, tmp_path)
    assert benchmark('latency', config)[0]['peak_gb'] > 0
    assert 0 < benchmark('loader', config)[-1]['share_of_step'] < 1
    assert not (tmp_path / 'run').exists()


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['latency', 'uni4d/pptr_hoi4d_pretrain'], 'test_dataloader'),
        (['step', FINETUNE, '--batch-size', '1'], '--batch-size'),
        (['step', FINETUNE, '--points', str(10**13)], '--no-baseline'),
    ],
)
def test_refusals(arguments, message, benchmark, capsys):
    assert main(['benchmark', *arguments]) == 1
    assert message in capsys.readouterr().err
