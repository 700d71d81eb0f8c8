import pytest
import torch

from fourdet import ops
from fourdet.engine.memory import saved_for_backward
from fourdet.ops import library, parallel_scan, reference
from fourdet.ops.backend import use_backend

BACKENDS = pytest.mark.parametrize('backend', [library, parallel_scan, reference])


def scan_arguments(batch, length, channels, size):
    inputs, steps = torch.randn(batch, length, channels), torch.rand(batch, length, channels)
    return inputs, steps, -5 * torch.rand(channels, size), *torch.randn(2, batch, length, size)


def closed_form(inputs, steps, rates, writes, reads):
    """Each output as a sum over all earlier tokens, with no recurrence."""
    elapsed = steps.cumsum(dim=1)
    causal = torch.ones(inputs.shape[1], inputs.shape[1]).tril()[..., None, None]
    decays = (causal * (elapsed[:, :, None] - elapsed[:, None])[..., None] * rates).exp()
    return torch.einsum('bijen,bje,bjn,bin->bie', causal * decays, inputs, writes, reads)


def output_and_gradients(scan, arguments):
    arguments = [x.clone().requires_grad_() for x in arguments]
    output = scan(*arguments)
    return output, *torch.autograd.grad(output.sin().sum(), arguments)


@BACKENDS
@pytest.mark.parametrize('shape', [(1, 1, 1, 1), (2, 13, 150, 3), (1, 32, 9, 16)])
def test_outputs_and_gradients_follow_the_formula(backend, shape, monkeypatch):
    monkeypatch.setattr(parallel_scan, '_STATES_AT_ONCE', 3000)
    arguments = scan_arguments(*shape)
    with use_backend(backend):
        actual = output_and_gradients(ops.selective_scan, arguments)
    expected = output_and_gradients(closed_form, [x.double() for x in arguments])
    for ours, exact in zip(actual, expected, strict=True):
        assert (ours - exact).abs().max() <= 3e-5 * exact.abs().max()


@BACKENDS
def test_a_huge_step_clears_the_state(backend):
    inputs, steps, rates, writes, reads = scan_arguments(2, 9, 5, 3)
    steps[:, 4] = 1e30
    later = inputs[:, 4:], steps[:, 4:], rates, writes[:, 4:], reads[:, 4:]
    with use_backend(backend):
        output, *gradients = output_and_gradients(
            ops.selective_scan, (inputs, steps, rates, writes, reads)
        )
        torch.testing.assert_close(output[:, 4:], ops.selective_scan(*later))
    assert all(gradient.abs().max() < 1e3 for gradient in gradients)


def test_the_kernels_exponential_is_accurate():
    exponents = torch.cat([torch.linspace(-80, 80, 1001), torch.tensor([-1e9, 1e9, torch.nan])])
    inputs, ones = torch.eye(2)[:1, :, None].expand(1, 2, len(exponents)), torch.ones(1, 2, 1)
    steps = (1 - inputs) * torch.ones_like(exponents)
    decays = ops.selective_scan(inputs, steps, exponents[:, None], ones, ones)[0, 1]
    torch.testing.assert_close(decays, exponents.exp(), rtol=1e-5, atol=0, equal_nan=True)
    torch.testing.assert_close(decays[490:510], exponents[490:510].exp(), rtol=5e-7, atol=0)


def test_no_state_is_saved_for_the_backward_pass():
    arguments = [x.clone().requires_grad_() for x in scan_arguments(2, 50, 8, 16)]
    with saved_for_backward(torch.nn.Identity()) as saved:
        output = ops.selective_scan(*arguments)
    assert output.requires_grad and sum(saved.values()) == sum(x.nbytes for x in arguments)


def test_the_parallel_form_does_linear_work(monkeypatch):
    lengths, solve = [], parallel_scan._recurrence
    monkeypatch.setattr(
        parallel_scan, '_recurrence', lambda a, b: lengths.append(a.shape[1]) or solve(a, b)
    )
    parallel_scan.selective_scan(*scan_arguments(1, 1000, 2, 2))
    assert len(lengths) == 11 and sum(lengths) < 2010


@pytest.mark.parametrize('place', range(5))
def test_shapes_must_agree(place):
    arguments = list(scan_arguments(2, 4, 3, 2))
    arguments[place] = arguments[place][:1]
    with pytest.raises(ValueError, match='rates'):
        ops.selective_scan(*arguments)
