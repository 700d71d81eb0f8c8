"""Running a config: MMEngine's Runner, with what it needs on current PyTorch and on CPUs."""

from fourdet.config.loading import load_config

from . import hooks
from .optim.constructor import DefaultOptimWrapperConstructor
from .optim.muon import MuonAdamW
from .optim.precision import AmpOptimWrapper, Bf16TestHook
from .pretrained import StrictPretrainedInit
from .runner import Runner
from .sampler import SeededSampler

__all__ = [
    'AmpOptimWrapper',
    'Bf16TestHook',
    'DefaultOptimWrapperConstructor',
    'MuonAdamW',
    'Runner',
    'SeededSampler',
    'StrictPretrainedInit',
    'hooks',
    'load_config',
]
