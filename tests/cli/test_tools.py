import hashlib
import re
import runpy
import shlex
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fourdet.analysis.flops import count_costs
from fourdet.apis import init_model
from fourdet.checkpoint import read_contents
from fourdet.cli import main
from fourdet.engine import load_config
from fourdet.ops import use_reference
from tests.helpers import FINETUNE, ROOT, build_model, random_batch, write_sdepth

MSR = 'p4transformer/p4t-tiny_msr'
PAGE = (ROOT / 'docs/tools.md').read_text()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(*arguments, status=0):
    with redirect_stdout(StringIO()) as output:
        assert main(arguments) == status
    return output.getvalue()


def test_the_pages_commands():
    output = {}
    for command, target in re.findall(r'^fourdet (.*?)(?: > (\S+))?$', PAGE, re.MULTILINE):
        words = shlex.split(command)
        output[words[0]] = printed(*words)
        if target:
            Path(target).write_text(output[words[0]])
    assert FINETUNE in output['list-configs'].split() and MSR not in output['list-configs']
    assert load_config('my.py').model == load_config(FINETUNE).model
    assert output['flops'] in PAGE
    assert (
        '144 of 144 videos' in output['verify-dataset'] and 'warn' not in output['verify-dataset']
    )

    published = Path(output['publish'].strip())
    digest = hashlib.sha256(published.read_bytes()).hexdigest()[:8]
    assert re.fullmatch(rf'figures_\d{{8}}-{digest}\.pth', published.name)
    stored = read_contents(published)
    assert stored.keys() == {'meta', 'state_dict'}
    kept = {'format_version', 'model', 'test_pipeline', 'classes', 'dataset_meta'}
    assert kept <= stored['meta'].keys() and 'cfg' not in stored['meta']
    points = random_batch()['points']
    assert torch.equal(init_model(published)(points), init_model('run/epoch_1.pth')(points))


def test_all_configs_are_listed():
    names = printed('list-configs').split()
    assert {'uni4d/p4t_msr_pretrain', 'uni4d/ablations/p4t_msr_a0', 'gats/gats_ntu60'} < set(names)
    assert len(set(names)) > 80 and 'tables' not in names
    assert [name for name in names if name.startswith('_') or name.endswith('.py')] == []


def test_flops_match_a_count_by_hand():
    tokens, width, neighbors, hidden, classes = 10 * 128 // 16, 64, 3 * 16, 128, 20
    projections = tokens * width * (3 * width + width + 2 * hidden)
    attention = 2 * tokens * tokens * width  # The scores, and the sum that they weight.
    multiply_adds = {
        'embedder': tokens * (neighbors + 1) * 4 * width,
        'backbone': 2 * (projections + attention),
        'head': width * hidden + hidden * classes,
    }
    table = printed('flops', MSR, '--frames', '10', '--points', '128').replace(',', '')
    rows = {row[0]: tuple(map(int, row[1:])) for row in map(str.split, table.splitlines()[2:-1])}
    parameters = sum(weight.numel() for weight in build_model(MSR).parameters())
    assert rows.pop('total') == (parameters, 2 * sum(multiply_adds.values()))
    assert {part: flops / 2 for part, (_, flops) in rows.items()} == multiply_adds
    assert rows['embedder'][0] == (4 + 4 + 1) * width


@pytest.mark.parametrize('recipe', ['gats/gats-tiny_msr', 'pptr/pptr-tiny_msr'])
def test_flops_of_fused_operators_match_their_plain_forms(recipe):
    model, points = build_model(recipe).eval(), random_batch(clips=1, points=256)['points']
    counter = FlopCounterMode(display=False)
    with torch.no_grad(), use_reference(), sdpa_kernel(SDPBackend.MATH), counter:
        model(points)
    counted = count_costs(model, {'points': points})['total'].flops
    assert counted == pytest.approx(counter.get_total_flops(), rel=5e-4)


def test_verify_lists_every_fault():
    Path('msr').mkdir()
    names = ['a01_s01', 'a01_s02', 'a01_s03', 'a01_s04', 'a20_s01', 'a01_s06', 'a02_s07']
    files = {name: Path(f'msr/{name}_e01_sdepth.bin') for name in names}
    for seed, file in enumerate(files.values()):
        write_sdepth(file, np.random.default_rng(seed).integers(500, 600, (3, 4, 4)))
    for name in ('a01_s02', 'a01_s04'):
        files[name].write_bytes(files[name].read_bytes()[:-9])
    files['a01_s06'].write_bytes(files['a01_s01'].read_bytes())
    command = ['verify-dataset', MSR, '--data-root', 'msr', '--cfg-options']

    report = printed(*command, 'model.head.num_classes=5', status=1)
    assert re.search(r'train: 2 of 5 .*MSRAction3D\D* 3 frames\D* 16 points', report)
    assert re.search('warning: test: .*horizontal arm wave', report)
    expected = [
        'a01_s02_e01_sdepth.bin',
        'a01_s04_e01_sdepth.bin',
        'a20_s01_e01_sdepth.bin.* 19.*model.head.num_classes=5',
        'a01_s06_e01 .* a01_s01_e01',
    ]
    faults = re.findall('^fault: .*', report, re.MULTILINE)
    assert all(re.search(part, fault) for part, fault in zip(expected, faults, strict=True))

    report = printed(*command, 'model.embedder.point_features=2', status=1)
    assert report.count('model.embedder.point_features') == 2  # Once a split.


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['list-configs', 'resnet'], "'resnet'"),
        (['print-config', 'p4t-tiny_msr'], MSR),
        (['flops', MSR, '--points', '4'], 'spatial_stride'),
        (['verify-dataset', MSR], 'fourdet download msr_action3d'),
        (['publish', 'a.pth', 'b.pth'], 'a.pth'),
        (['publish', 'a.pth', 'folder'], 'folder'),
        (['browse', FINETUNE, '--split', 'val'], 'val_dataloader'),
    ],
)
def test_bad_input(arguments, message, capsys):
    assert main(arguments) == 1
    assert message in capsys.readouterr().err


def test_tables_and_model_index_are_those_of_the_results_file():
    generated = runpy.run_path(str(ROOT / 'tools/write_results.py'))['generated_files']()
    stale = [path.name for path, text in generated.items() if path.read_text('utf-8') != text]
    assert stale == [], 'Run tools/write_results.py'
    assert ' ± ' in generated[ROOT / 'configs/pptr/README.md']
    models = yaml.safe_load(generated[ROOT / 'model-index.yml'])['Models']
    assert len(models) > 3
    assert all((ROOT / m['Config']).is_file() and m['Results'][0]['Metrics'] for m in models)


def test_the_readmes_headline_scores_are_in_the_generated_tables():
    readme, results = (
        (ROOT / name).read_text('utf-8') for name in ('README.md', 'docs/results.md')
    )
    rows = re.findall(r'^\| \[(.+)\]\(configs/\S+ \|(.*?)\|(.*?\|.*?)\|', readme, re.MULTILINE)
    assert len(rows) == 7
    for model, on_shrec, on_msr in rows:
        assert f"| SHREC'17: {model} |{on_shrec}|" in results
        assert re.search(rf'^\| {model} \|.*?\|{re.escape(on_msr)}\|', results, re.MULTILINE)
    on_uni4d = re.search(r'scores (\S+) after fine-tuning and\s(.+?) with a linear probe', readme)
    pages = ''.join(path.read_text('utf-8') for path in ROOT.glob('configs/*/README.md'))
    assert all(f'| {score} |' in pages for score in on_uni4d.groups())
