import pytest
import torch
import torch.nn.functional as F

from fourdet.errors import FourdetError
from fourdet.models.layers import NegativeQueue
from fourdet.structures import Clip
from tests.helpers import FINETUNE, PRETRAIN, assert_same_weights, build_model, random_batch


def backward(model, batch):
    model.parse_losses(model(**batch, mode='loss'))[0].backward()


def test_published_parameter_count():
    with torch.device('meta'):
        model = build_model('p4transformer/p4t_msr')
    assert sum(weight.numel() for weight in model.parameters()) == 44_135_444


@pytest.mark.parametrize('frames', [1, 2, 7])
def test_any_clip_length(frames):
    assert build_model(FINETUNE).eval()(torch.randn(2, frames, 64, 3)).shape == (2, 6)


def test_point_features_reach_the_model():
    model = build_model(FINETUNE, model__embedder__point_features=2).eval()
    points, features = torch.randn(2, 4, 64, 3), torch.randn(2, 4, 64, 2)
    assert not torch.allclose(model(points, features=features), model(points, features=-features))
    with pytest.raises(FourdetError, match='model.embedder.point_features'):
        model(points)


def test_label_outside_the_head():
    with pytest.raises(FourdetError, match='num_classes=1'):
        build_model(FINETUNE, model__head__num_classes=1)(**random_batch(), mode='loss')


def test_frozen_encoder():
    model = build_model(FINETUNE, model__freeze_encoder=True).train()
    backward(model, random_batch())
    trained = {name.split('.')[0] for name, w in model.named_parameters() if w.grad is not None}
    assert trained == {'head'} and not model.backbone.training


def test_momentum_encoder_is_a_copy_without_gradient_or_dropout():
    model = build_model(PRETRAIN, model__backbone__dropout=0.5).train()
    teacher = model.momentum_encoder.backbone
    assert_same_weights(teacher.state_dict(), model.backbone.state_dict())
    backward(model, random_batch())
    assert all(weight.grad is None for weight in teacher.parameters())
    assert not any(module.training for module in teacher.modules())


@pytest.mark.parametrize('kept', ['geometry', 'latent', 'motion', 'clip'])
def test_heads_that_are_off_leave_no_unused_weights(kept):
    off = {
        f'model__heads__{name}': None for name in {'geometry', 'latent', 'motion', 'clip'} - {kept}
    }
    model = build_model(PRETRAIN, **off)
    backward(model, random_batch())
    assert [n for n, w in model.named_parameters() if w.requires_grad and w.grad is None] == []
    assert (model.momentum_encoder is None) == (kept == 'geometry')


def test_queries_are_decoded_apart():
    model = build_model(PRETRAIN)
    decoded = model.pretext(Clip(random_batch()['points'])).decoded.queries['geometry']
    own, other = torch.autograd.grad(
        decoded.square().sum(), list(model.neck.queries.values()), allow_unused=True
    )
    assert own is not None and other is None


def test_masked_features_do_not_reach_the_decoder():
    model, embedded = build_model(PRETRAIN), []
    model.embedder.register_forward_hook(lambda module, args, tokens: embedded.append(tokens))
    batch = model.pretext(Clip(random_batch(clips=1)['points']))
    (gradient,) = torch.autograd.grad(
        batch.decoded.queries['latent'][..., 0].sum(), embedded[0].features
    )
    assert (
        gradient[0].abs().sum(dim=1).nonzero().flatten().tolist() == batch.encoded.index[0].tolist()
    )


def test_feature_spread_shows_collapse():
    model, batch = build_model(PRETRAIN), random_batch()
    assert model(**batch, mode='loss')['feature_spread'] > 0.01
    torch.nn.init.zeros_(model.backbone.transformer.norm.weight)
    torch.nn.init.ones_(model.backbone.transformer.norm.bias)
    assert model(**batch, mode='loss')['feature_spread'] < 1e-6


@pytest.mark.parametrize('batch_size', [1, 3, 7, 8, 20])
def test_queue_wraps(batch_size):
    queue = NegativeQueue(7, 4)
    expected, keys = queue.keys.clone(), F.normalize(torch.randn(5 * batch_size, 4), dim=1)
    for count, key in enumerate(keys):
        expected[count % 7] = key
    for batch in keys.split(batch_size):
        queue.push(batch)
    torch.testing.assert_close(queue.keys, expected)
    assert queue.position == len(keys) % 7


@pytest.mark.parametrize('recipe', ['gats/gats-tiny_msr', 'pptr/pptr-tiny_msr'])
def test_masking_inside_the_embedder_changes_nothing(recipe):
    model = build_model(
        recipe,
        model__mask=dict(type='VideoMask', ratio=0.5),
        model__embedder__planes=dict(num_planes=2, threshold=0.3, trials=8),
    )
    points, outputs = torch.randn(2, 6, 256, 3), []
    for model.embedder.takes_mask in (True, False):
        torch.manual_seed(1)
        outputs.append(model(points))
    torch.testing.assert_close(*outputs)
    assert not torch.allclose(model.eval()(points), outputs[0])
