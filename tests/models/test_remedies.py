"""The parts that Uni4D+ adds, against their definitions."""

import dataclasses
import math

import pytest
import torch
import torch.nn.functional as F

from fourdet.errors import FourdetError
from fourdet.models.losses import AgreementLoss
from fourdet.models.losses.contrastive import mean_cosine
from fourdet.structures import Clip
from tests.helpers import build_model, random_batch

PLUS = 'uni4d_plus/p4t-small_msr_pretrain'


def two_views(clips=4):
    points = random_batch(clips)['points']
    return Clip.from_tensors(points, other_views=[{'points': points + 0.1}])


def test_agreement_loss_by_hand():
    features = torch.tensor([[1.0, 0], [0, 2], [3, 0], [0, 1]])
    alike = torch.eye(2, dtype=torch.bool).repeat(2, 2)
    expected = -math.log(math.e**2 / (math.e**2 + 2))  # One match at cosine 1, two others at 0.
    assert AgreementLoss(temperature=0.5)(features, alike).item() == pytest.approx(expected)


def test_mean_cosine_is_over_pairs_within_a_clip():
    features = torch.randn(3, 5, 4) + 1
    pairs = F.cosine_similarity(features[:, :, None], features[:, None], dim=-1)
    torch.testing.assert_close(mean_cosine(features), pairs[:, ~torch.eye(5, dtype=bool)].mean())


@pytest.mark.parametrize('use_labels', [False, True])
def test_labels_count_only_where_asked_for(use_labels):
    model = build_model(PLUS, model__heads__agreement__use_labels=use_labels)
    losses = []
    for labels in ([0, 0, 1], [0, 1, 1]):
        torch.manual_seed(0)
        batch = random_batch()
        for sample, label in zip(batch['data_samples'], labels, strict=True):
            sample.gt_label = label
        views = [{'points': batch['points'] + 0.1}]
        losses.append(model(**batch, other_views=views, mode='loss')['loss_agreement'].item())
    assert (losses[0] != losses[1]) == use_labels == model.uses_labels


def test_videos_without_a_cluster_agree_only_with_themselves():
    model = build_model(PLUS)
    head, batch = model.heads['agreement'], model.pretext(two_views())
    unknown, known = (
        head(dataclasses.replace(batch, clusters=torch.tensor(clusters)))
        for clusters in ([-1, -1, 0, 1], [2, 2, 0, 1])
    )
    assert unknown == head(batch) != known


def test_moved_places_keep_the_tubes_points_where_they_are():
    tokens = build_model(PLUS).embedder(two_views())
    moved = tokens.moved(torch.randn_like(tokens.xyz))
    before, after = (t.xyz[:, :, None, None] + t.tubes.offsets[..., :3] for t in (tokens, moved))
    torch.testing.assert_close(before, after)
    assert not torch.equal(tokens.xyz, moved.xyz)


@pytest.mark.parametrize('cross_attention', [False, True])
def test_cross_attention_hides_the_other_masked_places(cross_attention):
    model = build_model(PLUS, model__neck__cross_attention=cross_attention)
    batch = model.pretext(two_views())
    alone = model.neck(batch.encoded, batch.masked.xyzt[:, :1]).queries['geometry']
    among_all = batch.decoded.queries['geometry'][:, :1]
    assert torch.allclose(alone, among_all, atol=1e-5) == cross_attention


def test_set_ups_that_cannot_work_are_refused():
    with pytest.raises(FourdetError, match='train_dataloader.dataset.views=2'):
        build_model(PLUS)(**random_batch(), mode='loss')
    with pytest.raises(FourdetError, match='model.neck.*geometry.*latent'):
        build_model(PLUS, model__neck=None)
    with pytest.raises(FourdetError, match='model.decoded_share'):
        build_model(PLUS, model__decoded_share=0)
