"""Writes what a release offers and stores. Run it with that release's code: python record.py FOLDER."""

import inspect
import json
import os
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from omegaconf import OmegaConf

import pipeline as bo
from pipeline.run.cli import main
from pipeline.support.files import packaged

SMALL = ["budget=smoke", "stage.resamples=20", "models.relu.width=4"]
DETECTORS = {
    "exact": ["stage.choose=erf"],
    "inducing": ["stage.choose=rbf", "stage.max_exact_rows=10", "stage.inducing_points=12"],
    "sampled": ["stage.choose=hmc", "inference=hmc"],
    "laplace": ["stage.choose=laplace", "inference=laplace"],
    "rgpr": ["stage.choose=rgpr", "inference=rgpr", "dataset.target=depth", "dataset.ignore=[label]"],
    "knn": ["stage.choose=knn"],
    "mahalanobis": ["stage.choose=mahalanobis"],
}


def command(*words):
    sys.argv = ["bayes-ood", *map(str, words)]
    main()


def table(rows, seed):
    random = np.random.default_rng(seed)
    mass = random.normal(20, 9, rows).round(2)
    columns = {
        "depth": (mass / 3 + random.normal(size=rows)).round(2),
        "gaps": np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows).round(2)),
        "level": 7,
        "mass": mass,
        "site": random.choice(["Zürich", "Oslo", "Lima"], rows),
        "label": np.where(mass > 20, "heavy", "light"),
    }
    return pd.DataFrame(columns)


def keys(node, prefix=""):
    if not isinstance(node, dict) or not node:
        return {prefix.rstrip("."): node}
    return {name: leaf for key, item in node.items() for name, leaf in keys(item, f"{prefix}{key}.").items()}


def interface():
    configs = {}
    for path in sorted(packaged("conf").rglob("*.yaml")):
        name = path.relative_to(packaged("conf")).with_suffix("").as_posix()
        if not name.startswith("claims/"):
            configs[name] = keys(OmegaConf.to_container(OmegaConf.load(path)))
    callables = [name for name in bo.__all__ if not name.endswith(("Error", "Warning"))]
    return {
        "names": bo.__all__,
        "arguments": {name: list(inspect.signature(getattr(bo, name)).parameters) for name in callables},
        "keys": {name: " ".join(key for key in found if key != "defaults") for name, found in configs.items()},
        "targets": sorted({v for found in configs.values() for key, v in found.items() if key.endswith("_target_")}),
    }


def record(folder):
    (folder / "interface.json").write_text(json.dumps(interface(), indent=1) + "\n")
    table(110, 0).to_csv("train.csv", index=False)
    new = table(8, 1)
    new.loc[0, "site"], new.loc[1, "mass"], new.loc[2, "level"], new.loc[3, "mass"] = "Quito", np.nan, 8, 500
    new.to_csv(folder / "rows.csv", index=False)
    for name, words in DETECTORS.items():
        command("experiment=audit", "dataset.path=train.csv", "dataset.target=label", *SMALL, *words, "hydra.run.dir=a")
        (folder / f"{name}.safetensors").write_bytes(Path("a/detector/detector.safetensors").read_bytes())
        command("score", "a", folder / "rows.csv", "--out", folder / f"{name}.csv")
    command("experiment=table1", "budget=smoke", "paths.outputs=store")
    with tarfile.open(folder / "mlflow-store.tar.xz", "w:xz") as archive:
        for name in ("mlflow.db", "mlartifacts"):
            archive.add(f"store/{name}", name)


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        os.chdir(scratch)
        record(destination)
