"""Makes what MMEngine saves a fourdet checkpoint."""

from typing import Any

from mmengine.hooks import Hook

from fourdet.checkpoint import describe, plain
from fourdet.registry import HOOKS

from ..loaders import innermost_dataset
from ..schedule import schedule_of


@HOOKS.register_module()
class CheckpointFormatHook(Hook):
    """Adds the model's description, and takes out all that is not plain data.

    Only the history of logged values is lost, and the log files keep that.
    """

    priority = 'LOWEST'

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        meta = plain(checkpoint['meta']) | {'schedule': schedule_of(runner.cfg)}
        pipeline = innermost_dataset(runner.cfg.get('test_dataloader') or {}).get('pipeline')
        classes = meta.get('dataset_meta', {}).get('classes')
        checkpoint['meta'] = meta | describe(runner.cfg.get('model'), pipeline, classes)
        info = plain(checkpoint['message_hub']['runtime_info'])
        checkpoint['message_hub'] = {
            'log_scalars': {},
            'runtime_info': info,
            'resumed_keys': dict.fromkeys(info, True),
        }
        if 'optimizer' in checkpoint:
            checkpoint['optimizer'] = plain(checkpoint['optimizer'])
        if 'param_schedulers' in checkpoint:
            checkpoint['param_schedulers'] = [
                plain({key: value for key, value in state.items() if not callable(value)})
                for state in checkpoint['param_schedulers']
            ]
