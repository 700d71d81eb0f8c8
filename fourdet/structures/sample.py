"""What is known and predicted about one clip."""

from mmengine.structures import BaseDataElement


class ClipSample(BaseDataElement):
    """The labels and predictions of one clip.

    Meta information:
        video (str): The name of the video that the clip was cut from.
        group (int | str): Who or what was recorded. Splits never divide a group.
        published (bool): Whether the benchmark's published protocol scores the video.

    Data:
        gt_label (int): The true class, if known.
        pred_score (Tensor): ``[classes]`` probabilities, from a classifier.
        pred_label (int): The most probable class.
        feature (Tensor): ``[C]`` pooled encoder output, from a pre-training model.
    """
