"""Converts the dict that MMEngine saves into a fourdet checkpoint."""

from dataclasses import replace
from typing import Any

from mmengine.hooks import Hook

from fourdet.checkpoint import Checkpoint, TrainingState, describe_model, to_builtins
from fourdet.checks.profile import PROFILED_VIDEOS, DataProfile
from fourdet.config.datasets import first_dataset, type_name
from fourdet.datasets import VideoDataset
from fourdet.datasets.unaligned import action_durations
from fourdet.datasets.wrappers import groups_of, video_datasets
from fourdet.registry import HOOKS
from fourdet.spec.arguments import with_whole_reader
from fourdet.spec.durations import Durations
from fourdet.spec.model import ModelSpec
from fourdet.transforms import Pipeline

from ..adapting import auxiliary_weights
from ..inheritance import data_defaults
from ..resume.resuming import settings_of
from ..resume.training_state import hub_state, scheduler_states
from .leak_check import LeakCheckHook


@HOOKS.register_module()
class CheckpointFormatHook(Hook):
    """Adds the model's description and a profile of its training data to each checkpoint.

    It also converts everything to plain data. That drops only the history of logged values, which
    the log files keep.

    Example:
        >>> default_hooks = dict(checkpoint_format=dict(priority='LOWEST'))
    """

    priority = 'LOWEST'

    _profile: dict[str, Any] | None = None
    _durations: Durations | None = None

    def before_train(self, runner: Any) -> None:
        # Describing a model reads its parts' source files once and caches the result. Do it now,
        # because the files may be edited during a long run.
        describe_model(runner.cfg.get('model'), None, None, runner.bare_model)

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        saved = Checkpoint.from_dict(checkpoint)
        saved.spec = self._spec(runner, saved.spec)
        saved.training = _training_state(runner, TrainingState.from_dict(checkpoint))
        if auxiliary := auxiliary_weights(saved.weights):  # Only a resumed run needs them.
            saved.training.auxiliary_weights = auxiliary
            saved.weights = {k: v for k, v in saved.weights.items() if k not in auxiliary}
        saved.extra_meta = to_builtins(saved.extra_meta)
        checkpoint.update(saved.to_dict())

    def _spec(self, runner: Any, given: ModelSpec) -> ModelSpec:
        """Complete the spec. MMEngine provides only the dataset's ``metainfo``."""
        tested = first_dataset(runner.cfg.get('test_dataloader'))
        dataset_meta = to_builtins(given.dataset_meta)
        _choose_reader(dataset_meta or {}, tested)
        if self._profile is None:
            training = runner.train_dataloader.dataset
            self._profile = profile_of(training, tested)
            self._durations = action_durations(*datasets_like(training, tested))
        model, classes = runner.cfg.get('model'), (dataset_meta or {}).get('classes')
        described = describe_model(model, tested.get('pipeline'), classes, runner.bare_model)
        leak_check = runner.find_hook(LeakCheckHook)
        return replace(
            given,
            model=described.model,
            pipeline=described.pipeline,
            classes=described.classes,
            dataset_meta=to_builtins(with_whole_reader(dataset_meta)),
            profile=DataProfile(self._profile) if self._profile else None,
            durations=self._durations,
            learned_from=leak_check.sources if leak_check else None,
        )


def _training_state(runner: Any, given: TrainingState) -> TrainingState:
    """Convert MMEngine's training state to plain values, and add what a resume compares."""
    return replace(
        given,
        seed=to_builtins(given.seed),
        settings=settings_of(runner),
        data_defaults=data_defaults(runner.cfg, runner.inheritance.data_defaults),
        groups=to_builtins(_groups(runner.train_dataloader.dataset)),
        message_hub=hub_state(given.message_hub['runtime_info']),
        optimizer=to_builtins(given.optimizer),
        schedulers=given.schedulers and scheduler_states(given.schedulers),
    )


def datasets_like(mixture: Any, tested: dict[str, Any]) -> list[VideoDataset]:
    """Return the datasets of a mixture that show what the model will be used on.

    These are the datasets of the test set's kind, or else of the first one's kind. Only they are
    sure to suit the test pipeline, which inference uses.

    Args:
        mixture: A dataset, with or without wrappers.
        tested: The config of the test dataset.
    """
    parts = video_datasets(mixture)
    kinds = [(part.name, part.metainfo.get('channels')) for part in parts]
    wanted = min(kinds, key=lambda kind: kind[0] != type_name(tested), default=None)
    return [part for part, kind in zip(parts, kinds, strict=True) if kind == wanted]


def profile_of(dataset: Any, tested: dict[str, Any]) -> dict[str, Any]:
    """Profile the training data. In a mixture, use the kind of dataset that is also tested.

    Args:
        dataset: The training dataset. Without a ``sample_videos`` method, its profile is empty.
        tested: The config of the test dataset.
    """
    dataset = next(iter(datasets_like(dataset, tested)), dataset)
    if not hasattr(dataset, 'sample_videos'):
        return {}
    any_place = Pipeline.describe(tested.get('pipeline')).normalizes_subject
    return dict(DataProfile.of_videos(dataset.sample_videos(PROFILED_VIDEOS), any_place).ranges)


def _groups(dataset: Any) -> list[int | str]:
    return list(dict.fromkeys(g for part in video_datasets(dataset) for g in groups_of(part)))


def _choose_reader(metainfo: dict[str, Any], tested: dict[str, Any]) -> None:
    """Set the reader in ``metainfo``, so that inference reads files as the test dataset does."""
    alike = [s for s in metainfo.get('sources', ()) if s['dataset'] == type_name(tested)]
    if alike:
        metainfo['reader'] = to_builtins(tested.get('reader')) or alike[0].get('reader')
        metainfo['channels'] = alike[0].get('channels')
        metainfo.pop('scene', None)
        if 'scene' in alike[0]:
            metainfo['scene'] = alike[0]['scene']
    if (reader := metainfo.get('reader')) and (limit := tested.get('max_points')):
        reader['max_points'] = min(limit, reader.get('max_points') or limit)
