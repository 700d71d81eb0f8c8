"""Mixed precision, on CPUs too."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import mmengine.optim
import torch
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.logging import print_log
from mmengine.optim import OptimWrapper
from torch import nn

from fourdet.checkpoint import TrainingState
from fourdet.errors import FourdetError
from fourdet.registry import HOOKS, OPTIM_WRAPPERS

if TYPE_CHECKING:
    from ..runner import Runner

_SHORT_NAMES = {'bfloat16': 'bf16', 'float16': 'fp16'}


def has_bf16(device: str) -> bool:
    """Whether the hardware supports bf16. Emulating it would be far slower than float32."""
    if device == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == 'cpu' and torch.cpu._is_avx512_bf16_supported()


def choose_dtype(wanted: str | torch.dtype | None) -> torch.dtype:
    """Resolve :class:`AmpOptimWrapper`'s ``dtype`` for the current device, and log the choice."""
    device, name = get_device(), str(wanted).removeprefix('torch.')
    if name in ('None', 'auto'):
        takes_fp16 = device != 'cpu' and (wanted is None or not has_bf16(device))
        name = 'float16' if takes_fp16 else 'bfloat16'
    if name not in (*_SHORT_NAMES, 'float32'):
        raise FourdetError(
            f"optim_wrapper.dtype must be 'auto', 'bfloat16', 'float16' or 'float32', not {name}."
        )
    if name == 'bfloat16' and not has_bf16(device):
        message = f'This {device} device has no bf16 instructions, so the run uses float32.'
        print_log(message, 'current', logging.WARNING)
        return torch.float32
    if name in _SHORT_NAMES:
        print_log(f'Mixed precision: {_SHORT_NAMES[name]} on the {device} device.', 'current')
    return getattr(torch, name)


def with_default_precision(optim_wrapper: Any) -> Any:
    """Use bf16 if the config gives no wrapper ``type`` and the device supports bf16."""
    is_open = isinstance(optim_wrapper, dict) and 'type' not in optim_wrapper
    if is_open and has_bf16(get_device()):
        return {'type': 'AmpOptimWrapper', 'dtype': 'bfloat16', **optim_wrapper}
    return optim_wrapper


def leave_default_bf16(runner: 'Runner') -> bool:
    """Switch to float32 unless the config asked for bf16. Return whether the run has switched."""
    wrapper, stated = runner.optim_wrapper, runner.cfg.get('optim_wrapper')
    is_default = isinstance(stated, dict) and 'type' not in stated
    if not (is_default and getattr(wrapper, 'cast_dtype', None) == torch.bfloat16):
        return False
    wrapper.cast_dtype = torch.float32
    return True


def keep_precision(runner: 'Runner', state: TrainingState) -> None:
    """A run that began in float32 is resumed in float32, unless its config names a precision."""
    stored = state.optimizer
    if isinstance(stored, dict) and 'loss_scaler' not in stored:  # Only mixed precision has one.
        leave_default_bf16(runner)


def _autocast(dtype: torch.dtype) -> torch.autocast:
    if dtype == torch.float32:
        return torch.autocast(get_device(), enabled=False)
    return torch.autocast(get_device(), dtype)


@OPTIM_WRAPPERS.register_module()
class AmpOptimWrapper(mmengine.optim.AmpOptimWrapper):
    """MMEngine's mixed-precision wrapper, extended to run on CPUs.

    By default, the Runner uses it with bf16 on devices that support bf16.

    Args:
        loss_scale: ``'dynamic'``, a fixed scale, or ``GradScaler``'s arguments. Only fp16 needs it.
        dtype: ``'auto'`` means bf16 where it is supported, and fp16 on older GPUs. None means fp16
            on any GPU, as in MMEngine. If bf16 is not supported, float32 is used with a warning.
        kwargs: As in MMEngine's ``OptimWrapper``.

    Example:
        >>> optim_wrapper = dict(type='AmpOptimWrapper', dtype='auto')
    """

    def __init__(
        self,
        loss_scale: str | float | dict = 'dynamic',
        dtype: str | torch.dtype | None = None,
        **kwargs: Any,
    ) -> None:
        OptimWrapper.__init__(self, **kwargs)  # MMEngine's own constructor insists on a GPU.
        self.cast_dtype = choose_dtype(dtype)
        self._scale_update_param = None
        settings = loss_scale if isinstance(loss_scale, dict) else {}
        if isinstance(loss_scale, int | float):
            self._scale_update_param = settings['init_scale'] = float(loss_scale)
        elif isinstance(loss_scale, str) and loss_scale != 'dynamic':
            raise FourdetError(
                f"loss_scale must be 'dynamic', a number or a dict, not {loss_scale!r}."
            )
        is_fp16 = self.cast_dtype == torch.float16
        self.loss_scaler = torch.amp.GradScaler(get_device(), **{'enabled': is_fp16, **settings})

    def state_dict(self) -> dict:
        state = super().state_dict()
        if self.cast_dtype == torch.float32:
            del state['loss_scaler']
        return state

    def step(self, **kwargs: Any) -> None:
        if isinstance(self.optimizer, torch.optim.SGD) and self.loss_scaler.is_enabled():
            _start_fused_momentum(self.optimizer)
        super().step(**kwargs)

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with OptimWrapper.optim_context(self, model), _autocast(self.cast_dtype):
            yield


def _start_fused_momentum(optimizer: torch.optim.SGD) -> None:
    """Zero fused SGD's momentum, which stays uninitialised if the first step overflows."""
    for group in optimizer.param_groups:
        if group['fused'] and group['momentum']:
            for weight in group['params']:
                if weight.grad is not None and not optimizer.state[weight]:
                    optimizer.state[weight]['momentum_buffer'] = torch.zeros_like(weight)


@HOOKS.register_module()
class Bf16TestHook(Hook):
    """Runs the test in bf16, if the device supports it.

    A hook is needed because MMEngine's test loop switches off any autocast around it.

    Args:
        dtype: Any ``dtype`` of :class:`AmpOptimWrapper`. ``--amp`` sets ``'auto'``.

    Example:
        >>> custom_hooks = [dict(type='Bf16TestHook')]
    """

    def __init__(self, dtype: str = 'bfloat16') -> None:
        self.dtype = dtype

    def before_test(self, runner: 'Runner') -> None:
        model = runner.bare_model
        if 'test_step' not in vars(model):
            model.test_step = _autocast(choose_dtype(self.dtype))(model.test_step)
