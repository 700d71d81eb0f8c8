"""Checks the training state in a checkpoint, because MMEngine and torch do not.

With a damaged state, they could delete any path that it names, set any attribute of a scheduler, or
run a fused optimiser past the end of a tensor that is too short.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import Tensor

from fourdet.checkpoint import TrainingState, to_builtins
from fourdet.errors import FourdetError

from ..hooks.validation_history import HISTORY, VALIDATED_ITER, checked_history

if TYPE_CHECKING:
    from ..runner import Runner

# These entries are valid only in one process, or are paths that MMEngine would delete.
_NOT_RESUMED = ('cfg', 'dataset_meta', 'experiment_name', 'keep_ckpt_ids', 'last_ckpt', 'eta')


def hub_state(runtime_info: dict[str, Any]) -> dict[str, Any]:
    """Convert a message hub's state to plain values, without the history of logged values."""
    info = {
        key: to_builtins(value) for key, value in runtime_info.items() if key not in _NOT_RESUMED
    }
    return {'log_scalars': {}, 'runtime_info': info, 'resumed_keys': dict.fromkeys(info, True)}


def scheduler_states(states: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Convert schedulers' states to plain values. Methods are dropped, since building sets them."""
    return [to_builtins({k: v for k, v in state.items() if not callable(v)}) for state in states]


@contextmanager
def _checking(path: str, entry: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FourdetError(
            f'{path} cannot be resumed: its {entry} does not fit this run ({error}). '
            'To load only the weights, use --load-from.'
        ) from error


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def validate_progress(state: TrainingState, runner: 'Runner', path: str) -> None:
    """Check the counters, and remove from the message hub any path outside the run's folder."""
    with _checking(path, 'meta'):
        for key, value in ('epoch', state.epoch), ('iter', state.iteration), ('seed', state.seed):
            _require(type(value) is int and 0 <= value < 2**32, f'{key} should be a whole number')
    best = {file.name: str(file) for file in runner.run_folder.checkpoints()}
    best = {name: file for name, file in best.items() if name.startswith('best_')}
    with _checking(path, 'message_hub'):
        info = {}
        for key, value in state.message_hub['runtime_info'].items():
            if key.startswith('best_ckpt'):
                name = Path(value).name if value else None
                value = best.get(name or '')
                if name and not value:
                    runner.logger.warning(
                        f'The best checkpoint so far, {name}, is not in {runner.run_folder.folder}.'
                        ' A new one is saved there only when its score is beaten.'
                    )
            elif key.startswith('best_score') or key == VALIDATED_ITER:
                value = float(value)
            elif key == HISTORY:
                value = checked_history(value)
            info[key] = value
        state.message_hub = hub_state(info)


def forget_best(state: TrainingState) -> None:
    """Remove the best score and its checkpoint from the state. The file itself is kept."""
    info = state.message_hub['runtime_info']
    best = [key for key in info if key.startswith(('best_ckpt', 'best_score'))]
    state.message_hub = hub_state({key: value for key, value in info.items() if key not in best})


def validate_optimizer(stored: Any, wrapper: Any, path: str) -> None:
    """Check each of the optimiser's tensors against its weight.

    Options that are not numbers, such as ``fused``, are taken from the config.
    """
    with _checking(path, 'optimizer'):
        groups = wrapper.optimizer.param_groups
        sizes = [[len(g['params']) for g in side] for side in (stored['param_groups'], groups)]
        _require(sizes[0] == sizes[1], 'it was made for a different set of weights')
        states = {}
        for theirs, ours in zip(stored['param_groups'], groups, strict=True):
            _validate_settings(theirs, ours)
            for number, weight in zip(theirs['params'], ours['params'], strict=True):
                _require(number not in states, 'it lists a weight twice')
                states[number] = {
                    name: _validate_moment(name, value, weight, bool(ours.get('fused')))
                    for name, value in stored['state'].get(number, {}).items()
                }
        stored['state'] = {number: state for number, state in states.items() if state}
        scaler = wrapper.loss_scaler.state_dict() if hasattr(wrapper, 'loss_scaler') else {}
        if not _is_like(stored.get('loss_scaler'), scaler):  # The precision has changed.
            stored.pop('loss_scaler', None)
        if wrapper.base_param_settings is None:
            stored.pop('base_param_settings', None)
        elif 'base_param_settings' in stored:
            _validate_settings(stored['base_param_settings'], wrapper.base_param_settings)


def _validate_settings(theirs: dict[str, Any], ours: dict[str, Any]) -> None:
    for key, own in ours.items():
        if own is None or isinstance(own, bool | str) or key not in theirs:
            theirs[key] = own
        elif key != 'params':
            _require(_is_like(theirs[key], own), f'{key} is {theirs[key]!r}')


def _validate_moment(name: str, value: Any, weight: Tensor, fused: bool) -> Any:
    if not isinstance(value, Tensor):
        return value
    if name == 'step':
        _require(value.numel() == 1, 'step should be a single number')
    elif value.shape != weight.shape:  # Unfused optimisers may keep a smaller state, and check it.
        smaller = not fused and value.numel() < weight.numel()
        _require(smaller, f'{name} is {list(value.shape)} for a weight of {list(weight.shape)}')
    return value.contiguous()


def fits_schedulers(stored: Any, schedulers: list[Any]) -> bool:
    """Whether the stored states have exactly the attributes that these schedulers save."""
    return _is_like(stored, scheduler_states([each.state_dict() for each in schedulers]))


def _is_like(value: Any, own: Any) -> bool:
    """Whether a stored value has the same structure as the built one, so only numbers differ."""
    if isinstance(own, int | float):
        return isinstance(value, int | float)
    if isinstance(own, list | tuple):
        same_length = isinstance(value, list | tuple) and len(value) == len(own)
        return same_length and all(map(_is_like, value, own))
    if isinstance(own, dict):
        same_keys = isinstance(value, dict) and value.keys() == own.keys()
        return same_keys and all(_is_like(value[key], own[key]) for key in own)
    return own is None or type(value) is type(own) and (isinstance(own, Tensor) or value == own)
