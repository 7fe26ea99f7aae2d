import pytest
import torch

import pipeline as bo
from pipeline.core.tensors import normal, seeded, uniform
from pipeline.inference.trained import training
from pipeline.inference.trained.residual_gp import residual_gp
from pipeline.inference.trained.training import TRAINING_VERSION, Recipe, _augment, train
from pipeline.models.classifiers import ConvNet, ResNet18

X = uniform(seeded(0), 33, 1, 8, 8).float()
Y = torch.arange(33) % 3


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_resumed_run_equals_an_unbroken_one(optimizer, tmp_path, monkeypatch):
    arguments = (ConvNet((2, 3), 5), X, Y, 3, Recipe(4, optimizer, 0.01, batch_size=16, padding=1, flip=True), 7)
    unbroken = train(*arguments)
    save = training.save_tensors
    saved = []

    def save_and_stop(*entry):
        save(*entry)
        saved.append(len(entry[-1]))
        if saved == [1, 2]:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "save_tensors", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        train(*arguments, checkpoint=tmp_path / "state")
    torch.testing.assert_close(train(*arguments, checkpoint=tmp_path / "state"), unbroken, rtol=0, atol=0)
    assert saved == [1, 2, 3, 4]


def test_resnet_18_has_its_known_size():
    assert sum(parameter.numel() for parameter in ResNet18().build((3, 32, 32), 10).parameters()) == 11_173_962


def test_residual_gp_learns_what_the_logits_miss():
    x = 2 * normal(seeded(0), 400, 2).float()
    y = (x[:, 0] > 0).long()
    logits = torch.zeros(400, 2).double()
    latent = residual_gp(x, logits, y, inducing=16, steps=100, seed=0).latent(x, logits)
    assert (latent.mean.argmax(1) == y).double().mean() > 0.85


class Watch(torch.overrides.TorchFunctionMode):
    """Notes moves that also convert, which MPS gets wrong, and convolutions that cuDNN may vary."""

    def __init__(self):
        super().__init__()
        self.faults = []
        self.convolutions = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is torch.Tensor.to:
            device, dtype, *_ = torch._C._nn._parse_to(
                *arguments[1:], **{k: v for k, v in (options or {}).items() if k != "copy"}
            )
            if device is not None and dtype is not None and torch.float64 in (dtype, arguments[0].dtype):
                self.faults.append(arguments[1:])
        if function is torch.conv2d:
            self.convolutions += 1
            if not torch.backends.cudnn.deterministic:
                self.faults.append("may vary")
        return function(*arguments, **options or {})


def test_networks_are_run_as_gpus_need():
    x = uniform(seeded(0), 20, 1, 8, 8)
    y = torch.arange(20) % 2
    architecture = ConvNet([2], 4)
    with Watch() as watch:
        network = training.trained_network(architecture, (1, 8, 8), 2, train(architecture, x, y, 2, Recipe(1), 0))
        bo.rgpr(bo.last_layer_laplace(network, x), x).probabilities(x)
    assert watch.faults == []
    assert watch.convolutions > 3
    assert not torch.backends.cudnn.deterministic


def test_the_triangle_schedule_rises_for_a_fifth_and_falls_to_zero():
    rates = [Recipe(learning_rate=0.2, schedule="triangle").rate(done) for done in (0, 0.1, 0.2, 0.6, 1)]
    assert rates == pytest.approx([0, 0.1, 0.2, 0.1, 0])


def test_a_share_of_the_images_is_augmented_and_reflection_adds_no_black():
    images = 1 + torch.rand(2000, 1, 8, 8, generator=seeded(0))
    augmented = _augment(images, Recipe(padding=4, augmented=0.5, padding_mode="reflect"), seeded(1))
    assert (augmented == images).flatten(1).all(1).double().mean() == pytest.approx(0.5, abs=0.04)
    assert augmented.min() >= 1


def test_bfloat16_follows_the_processor_and_trains_nearly_the_same_float32_weights(monkeypatch):
    for has_it in (False, True):
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_it)  # noqa: B023
        assert Recipe(bfloat16=None).bfloat16 is has_it
    x = torch.rand(64, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    y = (x[:, 0, :4].mean((1, 2)) > 0.5).long()
    network = ConvNet([4], 8, dense_norm=True)
    plain = train(network, x, y, 2, Recipe(20, learning_rate=0.01, bfloat16=False), 0)
    short = train(network, x, y, 2, Recipe(20, learning_rate=0.01, bfloat16=True), 0)
    assert [tensor.dtype for tensor in short.values()] == [tensor.dtype for tensor in plain.values()]
    assert 0 < (short["loss"] - plain["loss"]).abs().max() < 0.1 * (plain["loss"][0] - plain["loss"][-1])


def test_training_gives_what_it_gave_when_its_version_was_set():
    """Networks are kept under that version. If this fails on purpose, raise it."""
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(32, 1, 12, 12, generator=generator)
    recipe = Recipe(epochs=2, batch_size=16, padding=2, augmented=0.5)
    losses = train(ConvNet([16, 4], 8, True), x, torch.arange(32) % 3, 3, recipe, 0)["loss"]
    assert (TRAINING_VERSION, losses.tolist()) == (1, pytest.approx([1.1126, 1.0511], abs=2e-3))
