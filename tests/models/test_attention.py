import pytest
import torch
import torch.nn.functional as F

from fourdet.models.layers import attention


@pytest.mark.parametrize('mask', [None, 'boolean', 'added'])
@pytest.mark.parametrize('scale', [None, 0.1])
def test_bf16_attention_and_its_gradients_match_float32(monkeypatch, mask, scale):
    monkeypatch.setattr(attention, '_MAX_SCORES', 4 * 10 * 12)  # Runs of heads, the last short.
    exact = [torch.randn(3, 3, size, 8).bfloat16().float() for size in (10, 12, 12)]
    masks = {'boolean': torch.arange(12) < torch.tensor([1, 5, 12]).view(3, 1, 1, 1)}
    mask, upstream = {**masks, 'added': torch.randn(10, 12)}.get(mask), torch.randn(3, 3, 10, 8)

    def results(attend, dtype):
        inputs = [x.to(dtype).detach().requires_grad_() for x in exact]
        output = attend(*inputs, mask, scale=scale).float()
        return [output, *(x.float() for x in torch.autograd.grad(output, inputs, upstream))]

    expected = results(F.scaled_dot_product_attention, torch.float32)
    monkeypatch.setattr(F, 'scaled_dot_product_attention', None)
    found = results(attention.dot_product_attention, torch.bfloat16)
    torch.testing.assert_close(found, expected, atol=0.05, rtol=0.02)
