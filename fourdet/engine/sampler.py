"""Decides the order of training clips and seeds their augmentation, so that resuming is exact."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence, Sized
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from mmengine.dist import get_dist_info
from mmengine.hooks import Hook
from torch.utils.data import Sampler

from fourdet.datasets import SeededIndex
from fourdet.datasets.wrappers import video_datasets
from fourdet.errors import FourdetError
from fourdet.registry import DATA_SAMPLERS, HOOKS
from fourdet.transforms.points import draw_evenly

if TYPE_CHECKING:
    from .runner import Runner


@DATA_SAMPLERS.register_module()
class SeededSampler(Sampler):
    """Shuffles the clips, and gives each a seed made from the run's seed, the epoch and its index.

    Each step therefore sees the same clips with the same augmentation, regardless of the numbers of
    workers and processes, and of whether the run was resumed. If the dataset sets
    ``clips_together``, that many consecutive clips share a seed and stay in the same batch.

    Args:
        dataset, seed: The Runner passes these in.
        clips_per_step: The clips in one optimiser step, over all processes. An epoch is shortened
            to a multiple of this, so that no batch is incomplete. The Runner sets it.
        steps_per_epoch: Make an epoch exactly this many steps long. It then covers a random part of
            the clips, or all of them several times.
        one_group_epochs: For this many epochs at the start, take all clips of a step from one
            group. A contrastive loss then cannot tell the clips apart by the person's build.
        batches_per_step: The number of batches whose gradients are accumulated in one step. The
            Runner sets it.

    Example:
        >>> train_dataloader = dict(batch_size=16, sampler=dict(steps_per_epoch=100))
    """

    def __init__(
        self,
        dataset: Sized,
        seed: int,
        clips_per_step: int = 1,
        steps_per_epoch: int | None = None,
        one_group_epochs: int = 0,
        batches_per_step: int = 1,
    ) -> None:
        self.clips_per_step, self.one_group_epochs = clips_per_step, one_group_epochs
        self._groups = _clips_by_group(dataset) if one_group_epochs else []
        self.rank, self.world_size = get_dist_info()
        self.together = getattr(dataset, 'clips_together', 1)
        batch_size = clips_per_step // batches_per_step
        if self.together > 1 and batch_size % (self.together * self.world_size):
            raise FourdetError(
                f'The dataset gives {self.together} clips at a time to each of {self.world_size} '
                f'process(es), so train_dataloader.batch_size must be a multiple of '
                f'{self.together * self.world_size}.'
            )
        self.num_clips, self.seed, self.epoch = len(dataset), seed, 0
        self.clips_done = 0  # After a resume, how many of this process's clips to skip.
        if steps_per_epoch is not None and steps_per_epoch < 1:
            raise FourdetError(f'steps_per_epoch must be at least 1, got {steps_per_epoch}.')
        steps = steps_per_epoch or self.num_clips // clips_per_step
        self.clips_per_epoch = steps * clips_per_step
        if not self.clips_per_epoch:
            raise FourdetError(
                f'An optimiser step takes {clips_per_step} clips, and the training set has '
                f'{self.num_clips}. Lower train_dataloader.batch_size.'
            )

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return self.clips_per_epoch // self.world_size

    def __iter__(self) -> Iterator[SeededIndex]:
        rng = np.random.default_rng([self.seed, self.epoch])
        # A run is a block of `together` consecutive clips, which are shuffled as one.
        runs = self.num_clips // self.together
        runs_per_epoch = self.clips_per_epoch // self.together
        if self.epoch < self.one_group_epochs:
            order = self._one_group_a_step(rng)
        else:
            order = rng.permutation(math.ceil(runs_per_epoch / runs) * runs)
        own = order[self.rank : runs_per_epoch : self.world_size].repeat(self.together).tolist()
        for position, run in enumerate(own[self.clips_done :], self.clips_done):
            clip = run % runs * self.together + position % self.together
            # NumPy ignores a seed's trailing zeros, so run 0 would get the shuffle's own seed.
            yield SeededIndex(clip, (self.seed, self.epoch, run + 1))

    def _one_group_a_step(self, rng: np.random.Generator) -> np.ndarray:
        """Draw an epoch's clips so that each step has a single group.

        A different multiple of the dataset's length is added to each index, so that a clip that is
        drawn twice gets two seeds.
        """
        sizes, clips = np.array(list(map(len, self._groups))), []
        steps = self.clips_per_epoch // self.clips_per_step
        for group in rng.choice(len(sizes), steps, p=sizes / sizes.sum()):
            videos = self._groups[group]
            chosen = draw_evenly(len(videos), self.clips_per_step, rng)
            clips += [videos[video][rng.integers(len(videos[video]))] for video in chosen]
        return np.array(clips) + self.num_clips * np.arange(len(clips))


def _clips_by_group(dataset: Any) -> list[list[Sequence[int]]]:
    """For each group, list the clip indices of each of its videos."""
    if not video_datasets(dataset):
        raise FourdetError('one_group_epochs needs a VideoDataset, because it uses the groups.')
    groups = defaultdict(list)
    for position, info in enumerate(dataset.videos):
        if clips := dataset.clips_of(position):
            groups[info.group].append(clips)
    return list(groups.values())


@HOOKS.register_module()
class ReseedHook(Hook):
    """Seeds each iteration from the run's seed, its number and the rank, so resuming is exact.

    Example:
        >>> default_hooks = dict(reseed=None)  # The Runner adds it otherwise.
    """

    priority = 'HIGHEST'

    def before_train_epoch(self, runner: 'Runner') -> None:
        if isinstance(sampler := runner.train_dataloader.sampler, SeededSampler):
            sampler.seed = runner.seed  # Resuming restores the seed after the sampler is built.
        self._reseed(runner)  # For a plugin's transform that draws from the global generators.

    def before_train_iter(self, runner: 'Runner', batch_idx: int, data_batch: Any = None) -> None:
        self._reseed(runner, 1)

    @staticmethod
    def _reseed(runner: 'Runner', stage: int = 0) -> None:
        sequence = np.random.SeedSequence([runner.seed, runner.iter, runner.rank, stage])
        seed = int(sequence.generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
