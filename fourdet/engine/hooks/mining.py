"""Hard negative mining: trains more often on the idle recordings that cause false alarms."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from mmengine.dist import broadcast_object_list
from mmengine.hooks import Hook

from fourdet.config.datasets import first_dataset
from fourdet.datasets import SeededIndex
from fourdet.datasets.wrappers import video_datasets
from fourdet.errors import FourdetError
from fourdet.labels import NO_ACTION
from fourdet.registry import HOOKS

if TYPE_CHECKING:
    from ..runner import Runner

_STATE = 'mined_false_alarms'  # A key in the message hub, which is saved in checkpoints.
_CLIPS_AT_ONCE = 64


@HOOKS.register_module()
class FalseAlarmMiningHook(Hook):
    """Finds the negatives that the model mistakes for actions, and trains on them more often.

    The negatives are the training videos of the class ``'no action'``. These are the stretches of
    idle recordings that a stream would classify, and parts of those. The hook scores the middle
    clip of each, using the pipeline of ``test_dataloader``. It adds the false alarms to those that
    it found before, and fills a share of every batch with their clips.

    Args:
        begin: The number of epochs before the first search.
        interval: The number of epochs between searches.
        share: The share of each batch that is replaced. At least one clip is always replaced.
        min_score: A negative is a false alarm if the probabilities of all actions add up to this.

    Example:
        >>> custom_hooks = [dict(type='FalseAlarmMiningHook', begin=10, interval=10)]
    """

    def __init__(
        self, begin: int, interval: int, share: float = 0.1, min_score: float = 0.5
    ) -> None:
        if begin < 0 or interval < 1 or not (0 < share < 1 and 0 < min_score < 1):
            raise FourdetError(
                'FalseAlarmMiningHook needs begin of at least 0, interval of at least 1, and share '
                f'and min_score between 0 and 1, got {begin}, {interval}, {share} and {min_score}.'
            )
        self.begin, self.interval, self.share, self.min_score = begin, interval, share, min_score

    def before_train(self, runner: 'Runner') -> None:
        dataset = runner.train_dataloader.dataset
        pipeline = first_dataset(runner.cfg.get('test_dataloader')).get('pipeline')
        self._negatives: list[int] = []
        if pipeline and video_datasets(dataset) and NO_ACTION in dataset.classes:
            self._label = list(dataset.classes).index(NO_ACTION)
            self._negatives = [
                position
                for position, info in enumerate(dataset.videos)
                if info.label == self._label and dataset.clips_of(position)
            ]
        if not self._negatives:
            raise FourdetError(
                f'FalseAlarmMiningHook needs training videos of the class {NO_ACTION!r}, and a '
                'test_dataloader with a pipeline. `fourdet init --negatives` sets up both.'
            )
        self._scored = dataset.for_evaluation(pipeline)

    def before_train_epoch(self, runner: 'Runner') -> None:
        state = runner.message_hub.get_info(_STATE, {})
        is_due = runner.epoch >= self.begin and (runner.epoch - self.begin) % self.interval == 0
        if is_due and state.get('epoch') != runner.epoch:  # A resumed run may have searched.
            fired = [self._mine(runner) if runner.rank == 0 else []]
            broadcast_object_list(fired)
            mined = sorted({*state.get('videos', ()), *fired[0]})
            runner.message_hub.update_info(_STATE, {'epoch': runner.epoch, 'videos': mined})
            runner.logger.info(
                f'The model wrongly fires on {len(fired[0]):,} of {len(self._negatives):,} '
                f'negatives. {len(mined):,} hard negatives have been found so far.'
            )

    def before_train_iter(self, runner: 'Runner', batch_idx: int, data_batch: Any = None) -> None:
        if not (mined := runner.message_hub.get_info(_STATE, {}).get('videos')):
            return
        loader = runner.train_dataloader
        rng = np.random.default_rng([runner.seed, runner.iter, runner.rank])
        count = max(round(self.share * len(data_batch['data_samples'])), 1)
        clips = [rng.choice(loader.dataset.clips_of(int(x))) for x in rng.choice(mined, count)]
        seeded = [SeededIndex(clip, seed=(int(rng.integers(2**63)),)) for clip in clips]
        for key, values in loader.collate_fn([loader.dataset[index] for index in seeded]).items():
            data_batch[key][:count] = values

    @torch.no_grad()
    def _mine(self, runner: 'Runner') -> list[int]:
        """Return the positions in ``dataset.videos`` of the negatives that cause false alarms."""
        clips = {x: own for x in self._negatives if (own := self._scored.clips_of(x))}
        middles, scores = [own[len(own) // 2] for own in clips.values()], []
        runner.model.eval()
        for start in range(0, len(middles), _CLIPS_AT_ONCE):
            some = [self._scored[index] for index in middles[start : start + _CLIPS_AT_ONCE]]
            samples = runner.bare_model.test_step(runner.train_dataloader.collate_fn(some))
            scores += [1 - float(sample.pred_score[self._label]) for sample in samples]
        runner.model.train()
        return [x for x, score in zip(clips, scores, strict=True) if score >= self.min_score]
