"""What makes a model fast changes none of its results."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch._subclasses import FakeTensorMode

from fourdet.analysis.benchmark.plain import plain_copy
from fourdet.engine.memory import saved_for_backward
from fourdet.models.layers.linear import linear, linear_by_convolution
from fourdet.structures import Clip
from tests.helpers import build_model, random_batch

BASELINES = [
    'pstnet/pstnet-tiny_msr',
    'motion_pointnet/motion-pointnet-tiny_msr',
    'mamba4d/mamba4d-tiny_msr',
]
CLASSIFIERS = [
    'p4transformer/p4t-tiny_msr',
    'pst_transformer/pst-tiny_msr',
    'gats/gats-tiny_msr',
    'pptr/pptr-tiny_msr',
]
UNI4D = 'uni4d/p4t-tiny_msr_pretrain'
RECIPES = [*CLASSIFIERS, *BASELINES, UNI4D, 'uni4d/gats-tiny_msr_finetune']
DEVICE = 'cuda' if torch.cuda.is_available() else 'cpu'
needs_gpu = pytest.mark.skipif(DEVICE == 'cpu', reason='needs a GPU')


def loss_and_gradients(model, batch):
    torch.manual_seed(1)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm1d):  # Over a few like clips it magnifies rounding.
            module.eval()
    loss, _ = model.parse_losses(model(**model.data_preprocessor(batch), mode='loss'))
    return loss, torch.autograd.grad(loss, [w for w in model.parameters() if w.requires_grad])


def assert_same_step(a, b):
    batch = random_batch(points=256)
    results = (loss_and_gradients(model, batch) for model in (a, b))
    torch.testing.assert_close(*results, atol=2e-4, rtol=2e-3, check_device=False)


@pytest.mark.parametrize('recipe', RECIPES)
def test_plain_form_gives_our_results(recipe):
    model = build_model(recipe)
    assert_same_step(model, plain_copy(model))


@pytest.mark.parametrize('recipe', [*CLASSIFIERS, UNI4D])
def test_traces_as_one_graph(recipe):
    torch.compiler.reset()
    model = build_model(recipe).to(DEVICE)
    traced, method = copy.deepcopy(model), model.traced_method
    compiled = torch.compile(getattr(traced, method), fullgraph=True, backend='aot_eager')
    setattr(traced, method, compiled)
    assert_same_step(model, traced)


@pytest.mark.parametrize('recipe', [*RECIPES, 'pptr/pptr_msr_planes', 'demo/p4t-tiny_scenes'])
def test_no_value_reaches_the_host(recipe):
    model = build_model(recipe)
    # Its tensors have no values, and raise if one is asked for.
    with FakeTensorMode(allow_non_fake_inputs=True):
        columns = model.embedder.point_features
        features = torch.rand(2, 8, 512, columns) if columns else None
        clip = Clip(torch.rand(2, 8, 512, 3), None, features)
        output = model.loss(clip, []).values() if recipe == UNI4D else [model.output(clip)]
        weights = list(model.embedder.parameters())
        gradients = torch.autograd.grad(sum(value.sum() for value in output), weights)
    assert [each.shape for each in gradients] == [each.shape for each in weights]


@needs_gpu
@pytest.mark.parametrize('recipe', RECIPES)
def test_gpu_agrees_with_the_cpu_and_never_waits(recipe):
    model, batch = build_model(recipe).eval(), random_batch(points=256)
    expected = model(batch['points'])
    actual = model.cuda()(batch['points'].cuda())
    torch.testing.assert_close(actual.cpu(), expected, atol=1e-2, rtol=1e-2)
    loss_and_gradients(model.train(), batch)  # The kernels check themselves once.
    torch.cuda.set_sync_debug_mode('error')
    try:
        loss_and_gradients(model, batch)
    finally:
        torch.cuda.set_sync_debug_mode('default')


def saved_bytes(model, **size):
    with saved_for_backward(model) as saved:
        losses = model(**random_batch(**size), mode='loss')
    del losses
    return sum(saved.values())


@pytest.mark.parametrize('recipe', [*CLASSIFIERS, UNI4D])
def test_checkpointing_saves_memory_and_changes_nothing(recipe):
    model = build_model(recipe, model__backbone__dropout=0.1)
    lean = build_model(recipe, model__backbone__dropout=0.1, model__backbone__checkpointing=True)
    lean.load_state_dict(model.state_dict())
    assert_same_step(model, lean)
    assert saved_bytes(lean, points=256) < 0.95 * saved_bytes(model, points=256)


@pytest.mark.parametrize('recipe', [*CLASSIFIERS[:3], UNI4D])
def test_memory_is_linear_in_the_tokens(recipe):
    model = build_model(recipe)
    assert saved_bytes(model, points=2560) < 10.1 * saved_bytes(model, points=256)


@pytest.mark.parametrize('shape', [(4, 64, 512), (257, 512), (3, 5, 20, 512)])
@pytest.mark.parametrize('ours', [linear, linear_by_convolution])
def test_large_linear(shape, ours, monkeypatch):
    convolutions, convolve = [], F.conv2d
    monkeypatch.setattr('fourdet.models.layers.linear._CONVOLUTION_IS_FASTER', True)
    monkeypatch.setattr(F, 'conv2d', lambda *args: convolutions.append(1) or convolve(*args))
    inputs = [torch.randn(size, requires_grad=True) for size in (shape, (300, 512), (300,))]
    results = [function(*inputs) for function in (ours, F.linear)]
    assert len(convolutions) == 1
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)
    gradients = (torch.autograd.grad(x.cos().mean(), inputs) for x in results)
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)
