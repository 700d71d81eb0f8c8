"""Clusters videos that probably show the same action, to use as positive pairs in pre-training."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from mmengine.dist import broadcast_object_list
from mmengine.hooks import Hook

from fourdet.config.datasets import first_dataset
from fourdet.datasets.wrappers import video_datasets
from fourdet.errors import FourdetError
from fourdet.models.heads import AgreementHead
from fourdet.registry import HOOKS
from fourdet.structures import IGNORE_LABEL, Clip

if TYPE_CHECKING:
    from ..runner import Runner

_STATE = 'video_clusters'  # A key in the message hub, which is saved in checkpoints.
_MOST_VIDEOS = 4000  # The memory for matching grows with the square of the number of videos.
_OWN_NEIGHBORS = 2
_TEMPERATURE, _SINKHORN_STEPS = 0.05, 30


@HOOKS.register_module()
class ClusterHook(Hook):
    """Clusters the training videos, so that ``AgreementHead`` gives each cluster similar features.

    Augmented views of one video cannot teach a model how people differ, but clusters that contain
    several people can. No labels are used. Every video needs a group. Features are computed with
    the pipeline of ``test_dataloader``. If there are more than 4,000 videos, each clustering uses
    a random 4,000 of them.

    Args:
        clusters: Roughly how many kinds of action there are.
        begin: The number of epochs before the first clustering.
        interval: The number of epochs between clusterings.

    Example:
        >>> custom_hooks = [dict(type='ClusterHook', clusters=24, begin=10, interval=2)]
    """

    def __init__(self, clusters: int, begin: int, interval: int = 1) -> None:
        if clusters < 2 or begin < 0 or interval < 1:
            raise FourdetError(
                'ClusterHook needs clusters of at least 2, begin of at least 0 and interval of at '
                f'least 1, got {clusters}, {begin} and {interval}.'
            )
        self.clusters, self.begin, self.interval = clusters, begin, interval

    def before_train(self, runner: 'Runner') -> None:
        heads = [head for head in runner.model.modules() if isinstance(head, AgreementHead)]
        dataset = runner.train_dataloader.dataset
        pipeline = first_dataset(runner.cfg.get('test_dataloader')).get('pipeline')
        if not (heads and pipeline and video_datasets(dataset)):
            raise FourdetError(
                'ClusterHook needs an AgreementHead in model.heads, a test_dataloader with a '
                'pipeline, and a VideoDataset to train on.'
            )
        groups = {info.group for info in dataset.videos}
        if None in groups or len(groups) < 2 or len(dataset.videos) <= self.clusters:
            raise FourdetError(
                f'ClusterHook needs more videos than clusters={self.clusters}, a group for every '
                f'video, and at least two groups. There are {len(dataset.videos):,} videos of the '
                f'groups {sorted(groups, key=str)[:10]}. Say which person is in each video, or '
                'remove the hook.'
            )
        self._head, self._dataset = heads[0], dataset.for_evaluation(pipeline)

    def before_train_epoch(self, runner: 'Runner') -> None:
        is_due = runner.epoch >= self.begin and (runner.epoch - self.begin) % self.interval == 0
        is_resumed = runner.message_hub.get_info(_STATE, {}).get('epoch') == runner.epoch
        if is_due and not is_resumed:
            found = [self._cluster(runner) if runner.rank == 0 else None]
            broadcast_object_list(found)
            runner.message_hub.update_info(_STATE, {'epoch': runner.epoch, 'videos': found[0]})

    def before_train_iter(self, runner: 'Runner', batch_idx: int, data_batch: Any = None) -> None:
        if state := runner.message_hub.get_info(_STATE):
            for sample in data_batch['data_samples']:
                sample.cluster = state['videos'].get(sample.video, IGNORE_LABEL)

    def _cluster(self, runner: 'Runner') -> dict[str, int]:
        """Return the cluster of each video, by the video's name."""
        rng = np.random.default_rng([runner.seed, runner.epoch])
        drawn = np.sort(rng.permutation(len(self._dataset.videos))[:_MOST_VIDEOS]).tolist()
        positions = list(filter(self._dataset.clips_of, drawn))  # A short video may have no clip.
        videos = [self._dataset.videos[position] for position in positions]
        runner.model.eval()
        features = [self._embed(runner, position) for position in positions]
        runner.model.train()
        groups = np.array([str(info.group) for info in videos])
        found = cluster_across_groups(np.stack(features), groups, self.clusters, runner.epoch)
        sizes = np.bincount(found)
        runner.logger.info(
            f'Put {len(videos):,} videos into {len(sizes)} clusters, each with {sizes.min()} to '
            f'{sizes.max()} videos.'
        )
        return {info.name: int(cluster) for info, cluster in zip(videos, found, strict=True)}

    @torch.no_grad()
    def _embed(self, runner: 'Runner', position: int) -> np.ndarray:
        """Return the ``[C]`` mean feature of a video's clips."""
        model = runner.bare_model
        clips = [self._dataset[index] for index in self._dataset.clips_of(position)]
        batch = model.data_preprocessor(runner.train_dataloader.collate_fn(clips))
        tokens = model.backbone(model.embedder(Clip.from_batch(batch)))
        return self._head.pool(tokens).float().mean(dim=0).cpu().numpy()


def cluster_across_groups(
    features: np.ndarray, groups: np.ndarray, clusters: int, seed: int = 0
) -> np.ndarray:
    """Return ``[n]`` cluster numbers for videos with ``[n, C]`` features and ``[n]`` groups.

    Plain clustering would mostly sort the videos by person. Instead, this matches each person's
    videos with those of every other person, and clusters the graph of matches. It assumes that all
    people perform roughly the same set of actions.
    """
    # This import takes a second, so runs without clustering should not pay for it.
    from sklearn.cluster import SpectralClustering
    from sklearn.preprocessing import normalize

    members = (groups[:, None] == np.unique(groups)).astype(np.float32)
    group_means = members.T @ features / members.sum(axis=0)[:, None]
    features = normalize(features - members @ group_means)
    same_group = groups[:, None] == groups
    features = normalize(_with_own_neighbors(features, same_group))
    matches = _balanced(np.exp((features @ features.T - 1) / _TEMPERATURE), members)
    matches[same_group] = 0
    # The small constant keeps the graph connected.
    affinity = (matches + matches.T) / len(members.T) + 0.03 / len(features)
    spectral = SpectralClustering(clusters, affinity='precomputed', random_state=seed)
    return spectral.fit_predict(affinity)


def _with_own_neighbors(features: np.ndarray, same_group: np.ndarray) -> np.ndarray:
    """Add to each feature its nearest neighbours in its group, which are likely repetitions."""
    similarity = np.where(same_group, features @ features.T, -np.inf)
    nearest = np.argsort(-similarity, axis=1)[:, : 1 + _OWN_NEIGHBORS]
    is_own = np.take_along_axis(same_group, nearest, axis=1)
    return (features[nearest] * is_own[..., None]).sum(axis=1)


def _balanced(weights: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Apply Sinkhorn scaling to each pair of groups, so that no video matches all the others."""
    for _ in range(_SINKHORN_STEPS):
        weights /= members @ (members.T @ weights)
        weights /= (weights @ members) @ members.T
    return weights
