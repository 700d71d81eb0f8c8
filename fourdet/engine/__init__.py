"""Runs configs, with an extended version of MMEngine's Runner and its hooks and optimisers."""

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
