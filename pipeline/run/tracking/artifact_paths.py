"""Change where MLflow's database says that files are.

This is done in SQL, because MLflow stores absolute paths and its client can change none of them: `update_run` takes
a status and a name, `update_model_version` a description, and `create_run` no location. An experiment can only be
renamed.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy

from pipeline.run.tracking.store import ARTIFACTS, artifact_root, is_server


def keep_artifacts_under(outputs: Path, uri: str, run_id: str, experiment_location: str) -> None:
    """In a shared database, the experiment's folder is under the `outputs` of whoever came first."""
    root = artifact_root(outputs)
    is_under_outputs = experiment_location.startswith("file:") and experiment_location.endswith(f"/{ARTIFACTS}")
    if is_server(uri) or experiment_location == root or not is_under_outputs:
        return
    update = sqlalchemy.text("UPDATE runs SET artifact_uri = :uri WHERE run_uuid = :run")
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.execute(update, {"uri": f"{root}/{run_id}/artifacts", "run": run_id})


def _move_runs(database: sqlite3.Connection, root: str) -> None:
    query = "SELECT DISTINCT artifact_location FROM experiments WHERE artifact_location LIKE ?"
    for (old_root,) in database.execute(query, [f"file:%/{ARTIFACTS}"]).fetchall():
        if old_root == root:
            continue
        database.execute("UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?", [root, old_root])
        database.execute("UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?)", [f"{old_root}/", f"{root}/"])


def _move_registered_models(database: sqlite3.Connection, outputs: Path) -> None:
    """Each follows its run's folder, also in a store whose runs already have their new paths."""
    for column in ("source", "storage_location"):
        query = f"SELECT DISTINCT {column} FROM model_versions WHERE {column} LIKE ?"
        for (old_path,) in database.execute(query, [f"file:%/{ARTIFACTS}/%"]).fetchall():
            within_root = old_path.rpartition(f"/{ARTIFACTS}/")[2]
            run_id = within_root.partition("/")[0]
            new_path = f"{artifact_root(outputs)}/{within_root}"
            if new_path != old_path and (outputs / ARTIFACTS / run_id).exists():
                database.execute(f"UPDATE model_versions SET {column} = ? WHERE {column} = ?", [new_path, old_path])


def follow_move(outputs: Path) -> None:
    """Point the store in `outputs` at the files there, in case that folder has been moved."""
    if not (outputs / "mlflow.db").exists():
        return
    with closing(sqlite3.connect(outputs / "mlflow.db", timeout=60)) as database, database:
        has_tables = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'experiments'").fetchone()
        if has_tables:
            _move_runs(database, artifact_root(outputs))
            _move_registered_models(database, outputs)
