import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.detection.fitting import Examples
from pipeline.detection.representations.table.table import TableRows
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.run.tracking.store import local_uri
from pipeline.run.tracking.tracker import MlflowClient

ROOT = Path(__file__).parents[1]
COMMAND = str(Path(sys.executable).with_name("bayes-ood"))


def mlflow_client(outputs):
    return MlflowClient(local_uri(outputs))


def all_runs(client):
    return client.search_runs([client.get_experiment_by_name("bayes-ood").experiment_id])


def write_config(folder, name, text):
    path = folder / f"{name}.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def mixed_table(rows=120, seed=0):
    """Numbers, a category, a date and an identifier. The label follows from the mass."""
    random = np.random.default_rng(seed)
    mass = random.normal(2000, 900, rows).round(2)
    columns = {
        "sample_id": [f"S{row:03}" for row in range(rows)],
        "date": pd.date_range("2024-01-13", periods=rows).strftime("%Y-%m-%d"),
        "mass": mass,
        "temp delta": random.normal(0, 3, rows).round(1),
        "site": random.choice(["Zürich", "São Paulo", "Oslo, N"], rows),
        "label": np.where(mass > 2000, "heavy", "light"),
    }
    return pd.DataFrame(columns)


def knn_detector(data, task="none"):
    """Of a data set as an audit loads it, and calibrated on its own rows."""
    examples = Examples(TableRows(data.schema, data.scaling), data.x, data.y, task, 0)
    detector = examples.training(np.arange(len(data.x))).detector(NearestNeighbours())
    return detector.calibrated(detector.representation.readings(data.x), 0.05)[0]
