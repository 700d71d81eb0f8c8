"""Checks each recipe's training step for problems on a GPU, without needing one.

The meta device plays the GPU: a build of torch without CUDA cannot run a model on fake CUDA
tensors. Its tensors have no values, so reading one raises, and the modes below find the rest.
"""

from contextlib import nullcontext
from unittest import mock

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fourdet.config.recipes import shipped_configs
from fourdet.engine import load_config
from fourdet.registry import MODELS
from fourdet.simulation import JOINTS
from fourdet.structures import ClipSample

GPU = torch.device('meta')
FAMILIES = [
    'uni4d/p4t-tiny_msr_pretrain',
    'mast_pre/p4t-tiny_msr_pretrain',
    'demo/p4t-tiny_varied-figures_pretrain',
    'gats/gats-tiny_msr',
    'demo/pptr-tiny_figures-joined',
    'demo/p4t-tiny_scenes',
]


class OneDevice(TorchDispatchMode):
    """Refuses an operator that mixes devices, and a copy that the host waits for."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        inputs = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
        is_copy = function in (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)
        if is_copy and not (kwargs.get('non_blocking') or args[2:] == (True,)):
            assert len({x.device for x in (*inputs, result)}) == 1, 'a blocking copy'
        elif not is_copy:  # A CUDA kernel takes the host's scalars as arguments.
            assert len({x.device for x in inputs if x.ndim}) <= 1, f'{function} mixes devices'
        return result


class NoUploads(TorchFunctionMode):
    """Refuses Python values that become a tensor on the device, which is a blocking copy too."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor):
            assert torch.is_tensor(args[-1]) or not result.is_meta, 'a blocking copy'
        if function is torch.Tensor.__getitem__ and result.is_meta:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            assert not any(isinstance(part, list) for part in index), 'a blocking copy'
        return result


def batch_for(model, device, points):
    def view():
        columns = model.embedder.point_features
        features = torch.rand(2, 24, points, columns, device=device) if columns else None
        times = (torch.arange(24) / 15).expand(2, -1).to(device)
        cloud = torch.rand(2, 24, points, 3, device=device)
        return {'points': cloud, 'timestamps': times, 'features': features}

    labels = {'gt_label': 1, 'cluster': 1, 'gt_frame_labels': torch.zeros(24).long()}
    labels['gt_point_labels'] = torch.zeros(24, points).long()
    labels['gt_joints'] = torch.zeros(24, len(JOINTS), 3)
    samples = [ClipSample(metainfo={'action': 1}, **labels) for _ in range(2)]
    return {**view(), 'other_views': [view()], 'data_samples': samples}


def assert_stays_on_the_gpu(cfg):
    with GPU:
        model = MODELS.build(cfg)
    batch = batch_for(model, GPU, 2048)
    no_autocast = mock.patch('torch.autocast', lambda *_, **__: nullcontext())  # meta has none.
    with no_autocast, OneDevice(), NoUploads():
        model.parse_losses(model(**batch, mode='loss'))[0].backward()
    # DDP would wait for these forever.
    assert [n for n, w in model.named_parameters() if w.requires_grad and w.grad is None] == []


@pytest.mark.parametrize(
    'mistake',
    [
        lambda x: torch.cat([x, torch.ones(2)]),
        lambda x: x[torch.tensor([0])],
        lambda x: x[[0, 1]],
        lambda x: x + torch.ones(2).to(x.device),
        lambda x: x + x.new_tensor([1, 2]),
        lambda x: x.sum().item(),
        lambda x: x[x > 0],
    ],
)
def test_the_stand_in_finds_mistakes(mistake):
    x = torch.ones(2, device=GPU)
    with pytest.raises((AssertionError, RuntimeError)), OneDevice(), NoUploads():
        mistake(x)


@pytest.mark.parametrize('recipe', FAMILIES)
def test_a_step_neither_mixes_devices_nor_waits(recipe):
    assert_stays_on_the_gpu(load_config(recipe).model)


@pytest.mark.slow
def test_every_recipes_step():
    models = {name: load_config(name).model for name in shipped_configs()}
    failures = {}
    for name in {repr(model): name for name, model in models.items()}.values():
        try:
            assert_stays_on_the_gpu(models[name])
        except (AssertionError, RuntimeError) as error:
            failures[name] = str(error)
    assert failures == {}


@pytest.mark.slow
@pytest.mark.parametrize('recipe', FAMILIES)
def test_a_step_is_finite_in_fp16(recipe):
    model = MODELS.build(load_config(recipe).model)
    with torch.autocast('cpu', torch.float16):
        loss, _ = model.parse_losses(model(**batch_for(model, 'cpu', 128), mode='loss'))
    loss.backward()
    assert all(w.grad.isfinite().all() for w in model.parameters() if w.requires_grad)
