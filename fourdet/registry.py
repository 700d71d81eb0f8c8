"""The registries that config ``type`` names are looked up in."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine import registry as root
from mmengine.registry import Registry, build_model_from_cfg

from fourdet.errors import FourdetError
from fourdet.transforms import Pipeline
from fourdet.transforms.step import FORCED_STEPS, STEPS


class _Registry(Registry):
    """A registry in fourdet's scope.

    As in MMEngine, registering a name twice is an error unless ``force=True`` is given. fourdet's
    own parts are registered before a plugin's, so the order of imports does not matter.

    Args:
        table: The dict to keep the parts in.
    """

    def __init__(self, *args: Any, table: dict | None = None, **kwargs: Any) -> None:
        super().__init__(*args, scope='fourdet', **kwargs)
        self._module_dict = {} if table is None else table

    def _register_module(self, module: Any, module_name: Any = None, force: bool = False) -> None:
        if not str(getattr(module, '__module__', '')).startswith('fourdet.'):
            self.import_from_location()
        elif self._module_dict is STEPS and module.__name__ in FORCED_STEPS:
            return  # A plugin has replaced this step through register_step, before it was imported.
        super()._register_module(module, module_name, force)


def _child_of(parent: Registry, *locations: str, table: dict | None = None) -> Registry:
    return _Registry(parent.name, parent=parent, locations=list(locations), table=table)


def _model_part(name: str) -> Registry:
    # It has no parent, because MMEngine allows one child in each scope, and that child is MODELS.
    return _Registry(name, build_model_from_cfg, locations=['fourdet.models'])


DATASETS = _child_of(root.DATASETS, 'fourdet.datasets')
TRANSFORMS = _child_of(root.TRANSFORMS, 'fourdet.datasets', 'fourdet.models', table=STEPS)
MODELS = _child_of(root.MODELS, 'fourdet.models')
EMBEDDERS = _model_part('embedder')
BACKBONES = _model_part('backbone')
NECKS = _model_part('neck')
HEADS = _model_part('head')
LOSSES = _model_part('loss')
METRICS = _child_of(root.METRICS, 'fourdet.evaluation')
HOOKS = _child_of(root.HOOKS, 'fourdet.engine')
DATA_SAMPLERS = _child_of(root.DATA_SAMPLERS, 'fourdet.engine')
OPTIMIZERS = _child_of(root.OPTIMIZERS, 'fourdet.engine')
OPTIM_WRAPPERS = _child_of(root.OPTIM_WRAPPERS, 'fourdet.engine')
WEIGHT_INITIALIZERS = _child_of(root.WEIGHT_INITIALIZERS, 'fourdet.engine')

# MMEngine warns whenever it uses a registry that has no child in the current scope.
EVALUATOR = _child_of(root.EVALUATOR)
FUNCTIONS = _child_of(root.FUNCTIONS)
LOG_PROCESSORS = _child_of(root.LOG_PROCESSORS)
LOOPS = _child_of(root.LOOPS)
MODEL_WRAPPERS = _child_of(root.MODEL_WRAPPERS)
OPTIM_WRAPPER_CONSTRUCTORS = _child_of(root.OPTIM_WRAPPER_CONSTRUCTORS)
PARAM_SCHEDULERS = _child_of(root.PARAM_SCHEDULERS)
VISBACKENDS = _child_of(root.VISBACKENDS)
VISUALIZERS = _child_of(root.VISUALIZERS)


def registered_types(registry: Registry) -> dict[str, Any]:
    """Return the registry's parts by name. Unlike ``Registry.get``, this imports no dotted name."""
    registry.import_from_location()
    return registry.module_dict


def build_part(registry: Registry, cfg: Mapping[str, Any], **offered: Any) -> Any:
    """Build a part, and pass it those of the ``offered`` values that its constructor accepts.

    This lets a config state a width only once. A value in the config overrides an offered one.
    """
    if not isinstance(cfg, Mapping):
        raise FourdetError(
            f'The config of a {registry.name} must be a dict with a type, not {cfg!r}. To leave '
            'out an optional part, use None.'
        )
    part = cfg.get('type')
    if not callable(part):
        known = registered_types(registry)
        if part not in known:
            raise FourdetError(
                f'{part!r} is not a registered {registry.name}. Choose one of '
                f'{", ".join(sorted(known))}, or import the plugin that defines it.'
            )
        part = known[part]
    wanted = inspect.signature(part).parameters
    defaults = {name: value for name, value in offered.items() if name in wanted}
    try:
        built = registry.build({**defaults, **cfg})
    except TypeError as error:
        # Only an unknown or a missing argument is the config's fault.
        if not any(words in str(error) for words in ('__init__() ', '() takes no arguments')):
            raise
        raise FourdetError(
            f'Check the config of the {registry.name} {dict(cfg)}: {error}'
        ) from error
    if hasattr(built, 'state_dict'):  # A checkpoint must not store defaults for offered values.
        built.built_from = {**defaults, **cfg}
    return built


def build_pipeline(steps: Sequence[Any]) -> Pipeline:
    """Build a pipeline from the configs of its steps. Steps that are already built are kept."""
    return Pipeline([step if callable(step) else build_part(TRANSFORMS, step) for step in steps])
