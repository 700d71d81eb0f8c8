"""Running a config: MMEngine's Runner, with what it needs on current PyTorch and on CPUs."""

from . import hooks
from .config import load_config
from .muon import MuonAdamW
from .precision import Bf16OptimWrapper, Bf16TestHook
from .pretrained import StrictPretrainedInit
from .runner import Runner
from .sampler import SeededSampler

__all__ = [
    'Bf16OptimWrapper',
    'Bf16TestHook',
    'MuonAdamW',
    'Runner',
    'SeededSampler',
    'StrictPretrainedInit',
    'hooks',
    'load_config',
]
