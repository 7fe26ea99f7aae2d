import sys
from pathlib import Path

from pipeline.run.store import local_uri
from pipeline.run.tracking import MlflowClient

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
