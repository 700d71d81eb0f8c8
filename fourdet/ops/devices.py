"""Chooses the device for training and inference."""

import warnings

import torch

from fourdet.errors import FourdetError


def usable_device(name: str | torch.device) -> torch.device:
    """Return the device with this name, after checking that it works on this machine.

    Apple's MPS is replaced by the CPU, with a warning, because it does not support float64.

    Raises:
        FourdetError: If the device does not exist or cannot be used.
    """
    try:
        device = torch.device(name)
        if device.type != 'mps':
            torch.empty(0, device=device)
            return device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise FourdetError(f'--device {name}: {error}') from error
    warnings.warn(
        "Using the CPU, because Apple's MPS has no float64, which timestamps need.",
        stacklevel=2,
    )
    return torch.device('cpu')
