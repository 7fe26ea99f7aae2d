import os

import pytest
import safetensors.torch
import torch
from torch import nn

import pipeline as bo
from pipeline.networks.checkpoints import with_checkpoint


def network(width=4):
    return nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, 2))


def prefixed(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


@pytest.mark.parametrize(
    "content",
    [
        lambda weights: weights,
        lambda weights: {"state_dict": prefixed("module.", weights), "best_prec1": 91.78},
        lambda weights: {"epoch": 3, "model_state_dict": prefixed("_orig_mod.", weights), "optimizer": {"state": {}}},
        lambda weights: {name: tensor for name, tensor in weights.items() if "num_batches" not in name},
    ],
)
def test_weights_load_as_training_scripts_save_them_and_into_a_copy(tmp_path, content):
    trained = network().eval()
    blank = network()
    x = torch.randn(5, 3)
    torch.save(content(trained.state_dict()), tmp_path / "a.pt")
    assert torch.equal(with_checkpoint(blank, tmp_path / "a.pt")(x), trained(x))
    assert blank.training
    assert not torch.equal(blank[0].weight, trained[0].weight)


def test_safetensors_load(tmp_path):
    trained = network()
    safetensors.torch.save_file(trained.state_dict(), tmp_path / "a.SafeTensors")
    assert torch.equal(with_checkpoint(network(), tmp_path / "a.SafeTensors")[3].bias, trained[3].bias)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            network(5).state_dict(),
            r"does not fit the network Sequential: it has .*0.weight as \(5, 3\) in place of \(4, 3\)",
        ),
        (nn.Linear(3, 2).state_dict(), "it lacks .*0.weight.*the network has no .*weight"),
        ({"epoch": 3}, "holds no state dict"),
        (torch.zeros(3), "holds no state dict"),
        (network(), "holds more than weights"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_named(tmp_path, content, message):
    torch.save(content, tmp_path / "a.pt")
    with pytest.raises(bo.InputError, match=f"a.pt .*{message}"):
        with_checkpoint(network(), tmp_path / "a.pt")


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
@pytest.mark.parametrize("length", [0, 200])
def test_a_truncated_checkpoint_is_named(tmp_path, name, length):
    torch.save(network().state_dict(), tmp_path / "whole")
    (tmp_path / name).write_bytes((tmp_path / "whole").read_bytes()[:length])
    with pytest.raises(bo.InputError, match="no checkpoint"):
        with_checkpoint(network(), tmp_path / name)


def test_code_in_a_checkpoint_does_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"state_dict": network().state_dict(), "extra": MakesFolder()}, tmp_path / "a.pt")
    with pytest.raises(bo.InputError, match="could run code"):
        with_checkpoint(network(), tmp_path / "a.pt")
    assert not (tmp_path / "made").exists()
