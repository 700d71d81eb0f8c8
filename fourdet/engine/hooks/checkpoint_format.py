"""Makes what MMEngine saves a fourdet checkpoint."""

from typing import Any

from mmengine.hooks import Hook

from fourdet.checkpoint import describe, plain
from fourdet.registry import HOOKS

from ..changes import settings_of
from ..loaders import innermost_dataset
from ..splits import groups_of
from ..training_state import hub_state, scheduler_states


@HOOKS.register_module()
class CheckpointFormatHook(Hook):
    """Adds the model's description, and takes out all that is not plain data.

    Only the history of logged values is lost, and the log files keep that.
    """

    priority = 'LOWEST'

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        meta = plain(checkpoint['meta'] | {'groups': groups_of(runner.train_dataloader.dataset)})
        meta['settings'] = settings_of(runner)
        pipeline = innermost_dataset(runner.cfg.get('test_dataloader') or {}).get('pipeline')
        classes = meta.get('dataset_meta', {}).get('classes')
        checkpoint['meta'] = meta | describe(runner.cfg.get('model'), pipeline, classes)
        checkpoint['message_hub'] = hub_state(checkpoint['message_hub']['runtime_info'])
        if 'optimizer' in checkpoint:
            checkpoint['optimizer'] = plain(checkpoint['optimizer'])
        if 'param_schedulers' in checkpoint:
            checkpoint['param_schedulers'] = scheduler_states(checkpoint['param_schedulers'])
