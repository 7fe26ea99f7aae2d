import json
import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
import pytest

import pipeline as bo
from pipeline.run.results.folder import Record
from pipeline.run.tracking.served import pyfunc
from pipeline.run.tracking.store import local_uri
from tests.helpers import COMMAND, mixed_table, wait_for

AUDIT = ["experiment=audit", "budget=smoke", "stage.resamples=20", "stage.baselines=[]", "hydra.run.dir=run"]
AUDIT += ["~models.relu", "~models.erf", "~models.cosine"]


def post(port, rows):
    body = f'{{"dataframe_split": {rows.to_json(orient="split", index=False)}}}'.encode()
    request = Request(f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"})
    with urlopen(request) as answer:
        return pd.DataFrame(json.load(answer)["predictions"])


def answers(port):
    with suppress(URLError, ConnectionError), urlopen(f"http://127.0.0.1:{port}/ping"):
        return True


def test_the_audits_model_loads_registers_and_serves(cli, tmp_path, monkeypatch):
    import mlflow

    mixed_table().to_csv("t.csv", index=False)
    assert cli(*AUDIT, "dataset.path=t.csv", "dataset.target=label")[0] == 0
    rows = mixed_table(6, seed=1).assign(mass=[2000, 900, 1500, 3000, 10**6, 2500], site=[*["Zürich"] * 5, None])
    expected = bo.load_detector("run").assess(rows)
    assert expected["flag"][4:].all()
    assert not [path for path in Path("run/model").rglob("*") if "pkl" in path.name or "pickle" in path.name]
    pd.testing.assert_frame_equal(pyfunc.load_model("run/model").predict(rows), expected)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri(tmp_path / "outputs"))
    mlflow.register_model(f"runs:/{Record.read(tmp_path / 'run').mlflow_run_id}/model", "rides")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ["mlflow", "models", "serve", "-m", "models:/rides/1", "--env-manager", "local", "--port", str(port)]
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    with subprocess.Popen([*words, "--host", "127.0.0.1"], env=environment, start_new_session=True) as server:
        try:
            wait_for(lambda: server.poll() is not None or answers(port))
            pd.testing.assert_frame_equal(post(port, rows), expected)
            with pytest.raises(HTTPError, match="400"):
                post(port, rows.assign(mass="heavy"))
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_a_model_of_arrays_takes_arrays(cli):
    np.save("x.npy", x := np.random.default_rng(0).normal(size=(120, 4)).astype("f4"))
    assert cli(*AUDIT, "dataset=arrays", "dataset.path=x.npy")[0] == 0
    found = pyfunc.load_model("run/model").predict(x)
    pd.testing.assert_frame_equal(found.iloc[:, 1:], bo.load_detector("run").assess(x).iloc[:, 1:])
