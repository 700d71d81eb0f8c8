"""Measures a classifier's accuracy on corrupted test clips."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.config import Config

from fourdet import transforms
from fourdet.checkpoint import require_file
from fourdet.config.datasets import first_dataset
from fourdet.config.loading import require_keys
from fourdet.datasets.info import VideoInfo
from fourdet.engine import Runner
from fourdet.engine.hooks import ConsoleHook
from fourdet.engine.loaders import for_evaluation
from fourdet.errors import FourdetError
from fourdet.evaluation.splits import leaks_in, split_name

from .progress import with_progress


class _Corruption(NamedTuple):
    transform: Any
    strengths: Sequence[float]
    unit: str
    before_centering: bool = False


_CORRUPTIONS = {
    'frame-rate': _Corruption(transforms.TemporalStride, (2, 3, 4), 'every n-th frame kept'),
    'dropped-frames': _Corruption(transforms.DropFrames, (0.25, 0.5, 0.75), 'share of frames lost'),
    'noise': _Corruption(transforms.AddNoise, (0.02, 0.05, 0.1), 'noise relative to clip size'),
    'outliers': _Corruption(transforms.AddOutliers, (0.01, 0.03, 0.1), 'share of points moved'),
    'thinning': _Corruption(transforms.ThinPoints, (0.25, 0.5, 0.75), 'share of points lost'),
    'uneven-density': _Corruption(
        transforms.UnevenDensity, (0.25, 0.5, 0.75), 'share of points lost'
    ),
    'occlusion': _Corruption(transforms.Occlude, (0.1, 0.25, 0.5), 'share of points hidden'),
}
# These imitate a subject that was cut out badly. They run only if the user names them.
_BAD_CUTS = {
    'floor': _Corruption(transforms.AddFloor, (0.05, 0.1, 0.2), 'share of points moved', True),
    'crop': _Corruption(transforms.CropSide, (0.05, 0.15, 0.3), 'share of points lost', True),
}
_KNOWN = _CORRUPTIONS | _BAD_CUTS


class _DrawnPerVideo(transforms.Step):
    """Runs a corruption with a random generator that is seeded by the video.

    A test clip's own generator depends only on the clip's number. With that, all videos would lose
    the same frames or the same side, and the score would depend on a handful of random draws.
    """

    def __init__(self, corruption: transforms.Step) -> None:
        self.corruption = corruption

    def apply(self, clip: transforms.ClipData) -> None:
        sampling_rng = clip.rng
        clip.rng = VideoInfo(clip['meta']['video']).rng(clip.clip_index)
        self.corruption.apply(clip)
        clip.rng = sampling_rng


def measure_robustness(
    cfg: Config, checkpoint: str | Path, corruptions: Sequence[str] | None = None
) -> list[dict[str, Any]]:
    """Test on clean clips, then with each corruption added to the test pipeline.

    Corruptions are seeded by the video's name and the clip's number. Each video is thus corrupted
    differently, but every model is tested on the same clips.

    Returns:
        Rows of ``corruption``, ``strength``, ``unit``, ``top1`` and the scored ``split``. The first
        row is ``'clean'``. It also has any ``leaks/`` metrics, which apply to all rows.
    """
    if unknown := sorted(set(corruptions or ()) - _KNOWN.keys()):
        raise FourdetError(f'There is no corruption {unknown[0]!r}. Choose from {list(_KNOWN)}.')
    require_keys(cfg, 'test_dataloader')
    cfg = cfg.copy()
    cfg.resume, cfg.load_from = False, str(require_file(checkpoint))
    runner = Runner.from_cfg(cfg)
    clean = runner.test()
    first = {'corruption': 'clean', 'strength': 0, 'unit': '', 'top1': _top1(clean)}
    split = split_name(runner.test_dataloader.dataset)
    cases = [(name, x) for name in corruptions or _CORRUPTIONS for x in _KNOWN[name].strengths]
    rows = [first | leaks_in(clean), *scores_when_corrupted(runner, cases)]
    return [{**row, 'split': split} for row in rows]


def strongest_corruptions() -> list[tuple[str, float]]:
    """The name and the highest strength of each corruption that runs by default."""
    return [(name, max(corruption.strengths)) for name, corruption in _CORRUPTIONS.items()]


def scores_when_corrupted(
    runner: Runner, cases: Sequence[tuple[str, float]]
) -> list[dict[str, Any]]:
    """Repeat a runner's test with each corruption, given by its name and its strength."""
    clean_loader, rows = runner.test_dataloader, []
    steps = first_dataset(runner.cfg.test_dataloader)['pipeline']  # With the checkpoint's values.
    if console := runner.find_hook(ConsoleHook):  # These scores appear in the final table.
        runner.hooks.remove(console)
    for name, strength in with_progress(cases, 'Corrupting'):
        transform, _, unit, before_centering = _KNOWN[name]
        place = transforms.Pipeline.describe(steps).before_normalizing if before_centering else -1
        runner.logger.info(f'Corruption: {name}, {strength} ({unit})')
        pipeline = [*steps[:place], _DrawnPerVideo(transform(strength)), *steps[place:]]
        corrupted = clean_loader.dataset.for_evaluation(pipeline)
        loader = for_evaluation({**runner.cfg.test_dataloader, 'dataset': corrupted})
        runner.test_loop.dataloader = runner.build_dataloader(loader, seed=runner.seed)
        top1 = _top1(runner.test_loop.run())
        rows.append({'corruption': name, 'strength': strength, 'unit': unit, 'top1': top1})
    runner.test_loop.dataloader = clean_loader
    return rows


def _top1(metrics: Mapping[str, Any]) -> float:
    if 'accuracy/top1' not in metrics:
        raise FourdetError(
            'Measuring robustness needs a classifier that reports accuracy/top1, but this config '
            f'reports {list(metrics)}.'
        )
    return metrics['accuracy/top1']
