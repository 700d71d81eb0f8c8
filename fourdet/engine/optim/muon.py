"""The Muon optimiser, which learns faster than AdamW in the short runs that a CPU allows."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from fourdet.registry import OPTIMIZERS

# The Newton-Schulz iteration of Jordan et al. (2024), which is inexact but needs only a few steps.
_COEFFICIENTS, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAMW_RMS = 0.2  # Updates are scaled to AdamW's typical size, so one learning rate suits both.


def orthogonalize(matrix: Tensor) -> Tensor:
    """Move the singular values of an ``[m, n]`` matrix near 1, keeping its singular vectors."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = _COEFFICIENTS
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Uses Muon for wide weight matrices, and AdamW for all other weights.

    PyTorch's own Muon accepts only matrices, so it cannot train a whole model. See Jordan et al.,
    "Muon: An optimizer for hidden layers in neural networks", 2024.

    Args:
        params: The weights, or parameter groups.
        momentum: Muon's Nesterov momentum.
        min_width: A weight with fewer inputs or outputs than this is trained with AdamW.
        adamw: AdamW's arguments. ``lr`` and ``weight_decay`` apply to Muon too.

    Example:
        >>> optim_wrapper = dict(optimizer=dict(type='MuonAdamW', lr=2e-3, weight_decay=0.05))
    """

    def __init__(
        self, params: Iterable[Any], momentum: float = 0.95, min_width: int = 32, **adamw: Any
    ) -> None:
        super().__init__(params, **adamw)
        self.momentum, self.min_width = momentum, min_width
        # Make the loss scaler check for overflows itself. It would otherwise leave that to AdamW's
        # fused kernel, which Muon's update does not go through.
        self._step_supports_amp_scaling = False

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), 'momentum': self.momentum, 'min_width': self.min_width}

    def step(self, closure: Any = None) -> Any:
        loss = closure and closure()
        taken = {}
        for group in self.param_groups:
            for weight in group['params']:
                is_wide = weight.ndim > 1 and min(weight.shape[:2]) >= self.min_width
                if is_wide and weight.grad is not None:
                    gradient = -weight.grad if group['maximize'] else weight.grad
                    self._move(weight, gradient, group['lr'], group['weight_decay'])
                    taken[weight], weight.grad = weight.grad, None  # This makes AdamW skip it.
        # torch wraps each optimiser's step to run its hooks. Unwrap AdamW's, so that they run once.
        adamw_step: Any = torch.optim.AdamW.step
        (adamw_step.__wrapped__ if hasattr(adamw_step, 'hooked') else adamw_step)(self)
        for weight, gradient in taken.items():
            weight.grad = gradient
        return loss

    @torch.no_grad()
    def _move(self, weight: Tensor, gradient: Tensor, lr: float, decay: float) -> None:
        state = self.state[weight]
        if not state:  # AdamW cannot load a state that has no step.
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
        state['exp_avg'].lerp_(gradient, 1 - self.momentum)
        update = orthogonalize(gradient.lerp(state['exp_avg'], self.momentum).flatten(1))
        size = lr * _ADAMW_RMS * max(update.shape) ** 0.5
        weight.mul_(1 - lr * decay).sub_(update.reshape(weight.shape), alpha=size)
