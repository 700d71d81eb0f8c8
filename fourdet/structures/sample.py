"""What is known and predicted about one clip."""

from mmengine.structures import BaseDataElement

IGNORE_LABEL = -1
"""The label of a frame or a point that is neither learned nor scored."""


class ClipSample(BaseDataElement):
    """The labels and predictions of one clip.

    Meta information:
        video (str): The name of the video that the clip was cut from.
        video_length (int): Its number of frames.
        group (int | str): Who or what was recorded. Splits never divide a group.
        published (bool): Whether the benchmark's published protocol scores the video.

    Data:
        gt_label (int): The true class, if known.
        pred_score (Tensor): ``[classes]`` probabilities, from a classifier.
        pred_label (int): The most probable class.
        frame_indices (Tensor): ``[T]`` the video's frames that make the clip.
        gt_frame_labels (Tensor): ``[T]`` their classes, and ``gt_video_labels`` all frames'.
        pred_frame_scores (Tensor): ``[T, classes]`` probabilities, from an action segmenter.
        gt_point_labels, pred_point_labels (Tensor): ``[T, N]`` classes of the sampled points.
        gt_stored_labels, nearest_sample (Tensor): ``[n]`` classes of all the first frame's
            points, and the sampled point that is nearest to each.
        feature (Tensor): ``[C]`` pooled encoder output, from a pre-training model.
    """
