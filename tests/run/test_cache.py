import dataclasses
import importlib
import sys
import threading

import numpy as np
import pytest
import torch

import pipeline as bo
from pipeline.inference.mcmc.chains import Chains
from pipeline.inference.trained.training import train
from pipeline.run.jobs import identity
from pipeline.run.jobs.cache import DiskCache
from pipeline.run.jobs.workers import limited_threads
from pipeline.run.results.folder import Record, read_frame
from tests.helpers import write_config


def noise(model):
    return {"noise": torch.rand(100)}


@pytest.mark.parametrize(
    "damage", [lambda content: content[:50], lambda content: content[:-1] + b"\xff", lambda _: b""]
)
def test_entries_are_reused_and_damaged_ones_recomputed(tmp_path, damage):
    cache = DiskCache(tmp_path, 0)
    first = cache.call(noise, bo.MLP(weight_variance=2))["noise"]
    assert torch.equal(cache.call(noise, bo.MLP(weight_variance=2.0))["noise"], first)
    (entry,) = tmp_path.glob("*.safetensors")
    assert not torch.equal(cache.call(noise, bo.MLP(weight_variance=3))["noise"], first)
    entry.write_bytes(damage(entry.read_bytes()))
    assert (cache.call(noise, bo.MLP(weight_variance=2))["noise"][:-1] != first[:-1]).any()


def training(checkpoint):
    return {"weights": torch.rand(100)}


def test_training_is_cached_for_each_number_of_threads(tmp_path):
    def trained_on(threads):
        with limited_threads(threads):
            return DiskCache(tmp_path, 0).call(training, resumable=True)["weights"]

    on_one = trained_on(1)
    assert torch.equal(trained_on(1), on_one)
    assert not torch.equal(trained_on(2), on_one)


def test_a_trained_network_resumes_and_outlasts_the_cache_the_threads_and_our_code(tmp_path, monkeypatch):
    def interrupted(model, checkpoint):
        if not checkpoint.exists():
            checkpoint.write_text("half")
            raise KeyboardInterrupt
        return {"weights": torch.rand(100)}

    def renamed(model, checkpoint):
        return {"weights": torch.rand(100)}

    cache = DiskCache(tmp_path / "cache", 0)
    with pytest.raises(KeyboardInterrupt):
        cache.lasting(1, interrupted, bo.MLP())
    first = cache.lasting(1, interrupted, bo.MLP())["weights"]
    assert not cache.folder.exists()
    monkeypatch.setattr(identity, "code_hash", lambda modules: "changed")
    with limited_threads(2):
        assert torch.equal(cache.lasting(1, renamed, bo.MLP())["weights"], first)
    assert not torch.equal(cache.lasting(2, renamed, bo.MLP())["weights"], first)
    assert not torch.equal(cache.lasting(1, renamed, bo.MLP(depth=2))["weights"], first)


def key_of(activation):
    return identity.value_and_code_hash(bo.MLP(activation))


@pytest.mark.parametrize(
    "user",
    [
        "from own_parts.helper import act",
        "import own_parts.helper\ndef act(x):\n    return own_parts.helper.act(x)",
        "def act(x):\n    from own_parts import front\n    return front.act(x)",
    ],
)
def test_a_users_code_and_all_that_it_imports_are_part_of_the_key(tmp_path, monkeypatch, user):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "own_parts").mkdir()
    (tmp_path / "own_parts/front.py").write_text("from .helper import act")
    (tmp_path / "mine.py").write_text(user)
    keys = []
    for body in ("return x", "return x  # remark", "return 2 * x"):
        (tmp_path / "own_parts/helper.py").write_text(f"def act(x):\n    {body}\n")
        for name in ("mine", "own_parts", "own_parts.helper"):
            sys.modules.pop(name, None)
        keys.append(key_of(importlib.import_module("mine").act))
    plain, with_remark, changed = keys
    assert with_remark == plain
    assert changed != plain


class Scaled:
    __slots__ = ["factor"]

    def __init__(self, factor):
        self.factor = factor

    def act(self, x):
        return self.factor * x


SETTINGS = {"slope": 1}


def test_functions_that_differ_have_keys_that_differ(monkeypatch):
    def activations():
        return [
            lambda x: x.sin(),
            lambda x: x.cos(),
            *(lambda x, slope=slope: slope * x for slope in (1, 2)),
            *(Scaled(factor).act for factor in (1, 2)),
            *(torch.nn.LeakyReLU(slope) for slope in (0.1, 0.2)),
            *(torch.sin, torch.cos, torch.Tensor.sin, torch.Tensor.cos, torch.nn.functional.silu),
            lambda x: SETTINGS["slope"] * x,
        ]

    keys = list(map(key_of, activations()))
    assert len(set(keys)) == len(keys)
    assert list(map(key_of, activations())) == keys
    monkeypatch.setitem(SETTINGS, "slope", 2)
    assert key_of(activations()[-1]) != keys[-1]


def test_our_own_work_has_a_key_that_the_process_does_not_change():
    key = identity.value_and_code_hash([train, bo.hmc, bo.rbf_kernel()])
    bo.rbf_kernel().eval()
    assert identity.value_and_code_hash([train, bo.hmc, bo.rbf_kernel()]) == key


def test_what_cannot_be_identified_is_not_cached(tmp_path):
    cache = DiskCache(tmp_path, 0)
    lock = threading.Lock()
    first, second = (cache.call(noise, bo.MLP(lambda x: lock and x))["noise"] for _ in range(2))
    assert not torch.equal(first, second)
    assert list(tmp_path.iterdir()) == []


def test_a_seed_depends_on_neither_the_process_nor_the_name_of_a_class(tmp_path):
    cache = DiskCache(tmp_path, 0)
    seed = cache.seed(bo.MLP(), bo.rbf_kernel())
    # Any other seed would change the numbers of every run.
    assert seed == 90668824
    renamed = type("Renamed", (bo.MLP,), {"stable_name": "MLP"})
    assert cache.seed(renamed(), bo.rbf_kernel()) == seed
    assert cache.seed(bo.MLP(), bo.rbf_kernel(2)) != seed
    # No saved detector is to be read back as this class.
    renamed.stable_name = "gone"


def test_rearranging_a_figure_samples_nothing_and_unconverged_fits_are_flagged(cli, tmp_path, monkeypatch):
    words = ["experiment=fig4", "budget=smoke", "track=false"]
    code, printed = cli(*words, "hydra.run.dir=first")
    assert code == 0
    assert "has not converged" in printed
    assert "†" in printed
    monkeypatch.setattr(Chains, "advance", None)
    assert cli(*words, "stage.layout=[[standard],[width_aware]]", "hydra.run.dir=second")[0] == 0
    first, second = (read_frame(tmp_path / name / "metrics.csv") for name in ("first", "second"))
    assert sorted(first["value"]) == sorted(second["value"])
    assert not first["converged"].any()
    assert {"r_hat", "ess", "acceptance", "divergences"} <= set(first["metric"])
    assert cli(*words, "seed=1", "hydra.run.dir=third")[0] == 1
    assert Record.read(tmp_path / "third").status == "FAILED"


def with_outliers_of(path):
    return dataclasses.replace(bo.two_rings(), ood={"own": np.load(path)})


def changed_afterwards(path):
    data = bo.two_rings()
    data.ood["own"] = torch.from_numpy(np.load(path))
    return data


@pytest.mark.parametrize("maker", [with_outliers_of, changed_afterwards])
def test_a_data_set_made_from_another_is_computed_again_when_its_file_changes(run, tmp_path, maker):
    write_config(tmp_path / "mine", "dataset/own", f"_target_: {__name__}.{maker.__name__}\npath: ood.npy")
    results = []
    for outliers in (100 * np.ones((20, 2)), 100 * np.ones((20, 2)), bo.two_rings().x_train.numpy()):
        np.save("ood.npy", outliers)
        results.append(run("--config-dir", "mine", "dataset=own", "budget=smoke"))
    assert [bool(result.record.reused_from) for result in results] == [False, True, False]
    aurocs = [result.tables["detection"].set_index("ood_set")["auroc"]["own"] for result in results]
    assert aurocs[0] == 1
    assert aurocs[2] < 0.5


def test_a_data_set_made_from_another_has_a_hash_of_its_own():
    base = bo.two_rings()
    assert base.provenance.hashes == bo.two_rings().provenance.hashes
    assert base.provenance.hashes != dataclasses.replace(base, ood={}).provenance.hashes
