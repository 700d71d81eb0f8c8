"""Action recognition: one label a clip."""

from fourdet.registry import MODELS
from fourdet.structures import Clip, ClipSample

from .supervised import SupervisedModel


@MODELS.register_module()
class Classifier(SupervisedModel):
    """Gives ``[B, classes]`` logits."""

    label_field, accuracy_name = 'gt_label', 'clip_accuracy'

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        scores = self.output(clip).float().softmax(dim=1).cpu()
        for sample, score in zip(samples, scores, strict=True):
            sample.set_data({'pred_score': score, 'pred_label': int(score.argmax())})
        return samples
