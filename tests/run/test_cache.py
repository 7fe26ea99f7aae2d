import importlib
import sys

import pytest
import torch

import pipeline as bo
from pipeline.inference.mcmc import hmc
from pipeline.run.jobs import identity
from pipeline.run.jobs.cache import DiskCache
from pipeline.run.results.folder import Record, read_frame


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


def test_a_users_code_is_part_of_the_key(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    keys = []
    for body in ("return x", "return x  # remark", "return 2 * x"):
        (tmp_path / "mine.py").write_text(f"def act(x):\n    {body}\n")
        sys.modules.pop("mine", None)
        identity._file_hash.cache_clear()
        keys.append(identity.value_and_code_hash(bo.MLP(importlib.import_module("mine").act)))
    assert keys[0] == keys[1] != keys[2]


def test_rearranging_a_figure_samples_nothing_and_unconverged_fits_are_flagged(cli, tmp_path, monkeypatch):
    words = ["experiment=fig4", "budget=smoke"]
    code, printed = cli(*words, "hydra.run.dir=first")
    assert (code, "has not converged" in printed, "†" in printed) == (0, True, True)
    monkeypatch.setattr(hmc._Chains, "advance", None)
    assert cli(*words, "stage.layout=[[standard],[width_aware]]", "hydra.run.dir=second")[0] == 0
    first, second = (read_frame(tmp_path / name / "metrics.csv") for name in ("first", "second"))
    assert sorted(first["value"]) == sorted(second["value"])
    assert not first["converged"].any()
    assert {"r_hat", "ess", "acceptance", "divergences"} <= set(first["metric"])
    assert cli(*words, "seed=1", "hydra.run.dir=third")[0] == 1
    assert Record.read(tmp_path / "third").status == "FAILED"
