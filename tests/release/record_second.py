"""Writes what the second release offers and stores. Run it with that release's code: python record_second.py FOLDER."""

import json
import os
import sys
import tarfile
import tempfile
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from torch import nn

import pipeline as bo
from tests.outside.box import Box
from tests.release.record import SMALL, command, interface, table

FEATURES = ["depth", "gaps", "level", "mass", "site"]
SHORT_HMC = partial(bo.hmc, chains=2, warmup=6, draws=8, max_doublings=0)
DETECTORS = {
    "local": {"model": "rbf"},
    "exact": {"model": "erf", "relative": True},
    "inducing": {"model": "matern", "max_exact_rows": 10, "inducing_points": 12},
    "sampled": {"model": bo.MLP("relu", width=4), "inference": SHORT_HMC},
    "local-posterior": {"inference": bo.local_gp},
    "knn": {"model": "knn", "neighbours": 3},
    "mahalanobis": {"model": "mahalanobis", "scaling": "shared"},
    "own": {"model": Box(0.2)},
}
NETWORK_SCORERS = [
    *("feature_gp", "energy", "confidence", "knn", "block_knn"),
    *("mahalanobis", "normalised_mahalanobis", "laplace", "rgpr"),
]


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(2, 6), nn.ReLU(), nn.Linear(6, 5), nn.ReLU(), nn.Linear(5, 3)).double()


def points():
    """Training, calibration and new points. The last new one is far away."""
    x = torch.randn(126, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    x[-1] *= 50
    return x.split([80, 40, 6])


def fitted_on_table(name, **changed):
    train = table(110, 0)
    return bo.OODDetector(**DETECTORS[name] | changed).fit(train[FEATURES], train["label"])


def fitted_on_network(scorer):
    train, calibration, _ = points()
    return bo.NetworkDetector(small_network(), scorer).fit(train, calibration=calibration)


def public_members():
    classes = {name: getattr(bo, name) for name in bo.__all__ if isinstance(getattr(bo, name), type)}
    detectors = {name: classes[name] for name in ("OODDetector", "NetworkDetector")}
    return {name: [member for member in vars(kind) if not member.startswith("_")] for name, kind in detectors.items()}


def pack(target, folder, names):
    with tarfile.open(target, "w:xz") as archive:
        for name in names:
            archive.add(Path(folder, name), name)


def record(folder):
    (folder / "interface.json").write_text(json.dumps(interface() | {"members": public_members()}, indent=1) + "\n")
    rows = pd.read_csv(folder.parent / "release-0.1/rows.csv")
    for name in DETECTORS:
        detector = fitted_on_table(name)
        detector.save(folder / f"{name}.safetensors")
        detector.assess(rows).assign(reason=detector.explain(rows)).to_csv(folder / f"{name}.csv", index=False)
    for scorer in NETWORK_SCORERS:
        detector = fitted_on_network(scorer)
        detector.save(folder / f"network-{scorer}.safetensors")
        detector.assess(points()[2]).to_csv(folder / f"network-{scorer}.csv", index=False)

    table(110, 0).to_csv("train.csv", index=False)
    words = ["experiment=audit", "dataset.path=train.csv", "dataset.target=label", *SMALL, "stage.baselines=[knn]"]
    command(*words, "~models.erf", "~models.cosine", "style.font_size=20", "hydra.run.dir=outputs/audit")
    command("score", "outputs/audit", folder.parent / "release-0.1/rows.csv", "--out", folder / "audit.csv")
    command("experiment=table1", "budget=smoke", "hydra.run.dir=outputs/table1")
    import mlflow

    mlflow.set_tracking_uri("sqlite:///outputs/mlflow.db")
    mlflow.register_model(f"runs:/{json.loads(Path('outputs/audit/run.json').read_text())['mlflow_run_id']}/model", "m")
    pack(folder / "outputs.tar.xz", "outputs", ["audit", "table1", "mlflow.db", "mlartifacts"])


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        os.chdir(scratch)
        record(destination)
