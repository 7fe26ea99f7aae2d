import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tarfile
from contextlib import contextmanager, suppress
from importlib.metadata import distribution
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement

import pipeline as bo
from pipeline.run.tracking.model_files import pyfunc
from pipeline.run.tracking.served import MlflowException
from pipeline.run.tracking.store import local_uri
from tests.helpers import ROOT, mixed_table, wait_for

AUDIT = ["experiment=audit", "budget=smoke", "stage.resamples=20", "stage.baselines=[]", "hydra.run.dir=run"]
AUDIT += ["~models.relu", "~models.erf", "~models.cosine"]


def post(address, body, kind="application/json"):
    with urlopen(Request(f"{address}/invocations", body.encode(), {"Content-Type": kind})) as answer:
        return pd.DataFrame(json.load(answer)["predictions"])


def as_json(rows, **params):
    return json.dumps({"dataframe_split": json.loads(rows.to_json(orient="split", index=False)), "params": params})


def answers(address):
    with suppress(URLError, ConnectionError), urlopen(f"{address}/ping"):
        return True


def with_dependencies(wanted, found):
    for requirement in wanted:
        key = requirement.name.lower(), frozenset(requirement.extras)
        if key not in found:
            found[key] = distribution(requirement.name)
            needed = list(map(Requirement, found[key].requires or []))
            extras = [{"extra": extra} for extra in ("", *requirement.extras)]
            applying = [other for other in needed if not other.marker or any(map(other.marker.evaluate, extras))]
            with_dependencies(applying, found)
    return found


def environment_of(model, folder):
    """Holds the model's own requirements and no more, as links to those that are installed."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    wanted = list(map(Requirement, (model / "requirements.txt").read_text().split()))
    assert all(pin.specifier.contains(distribution(pin.name).version) for pin in wanted)
    assert "bayes-ood" not in [pin.name for pin in wanted]
    for installed in with_dependencies(wanted, {}).values():
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(installed.locate_file(top))
    (folder / "bin/uvicorn").write_text(f'#!/bin/sh\nexec "{folder}/bin/python" -m uvicorn "$@"\n')
    (folder / "bin/uvicorn").chmod(0o755)
    assert subprocess.run([folder / "bin/python", "-c", "import pipeline"], capture_output=True).returncode == 1
    return folder


@contextmanager
def served(model, environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [environment / "bin/python", "-m", "mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
    variables = os.environ | {"PATH": f"{environment / 'bin'}:{os.environ['PATH']}"}
    words += ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(words, env=variables, start_new_session=True) as server:
        try:
            wait_for(lambda: server.poll() is not None or answers(f"http://127.0.0.1:{port}"))
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_the_model_is_registered_moved_and_served_where_only_its_requirements_are(cli, tmp_path, monkeypatch):
    import mlflow

    mixed_table().to_csv("t.csv", index=False)
    result = bo.run(*AUDIT, "dataset.path=t.csv", "dataset.target=label")
    rows = mixed_table(6, seed=1).assign(mass=[2000, 900, 1500, 3000, 10**6, 2500], site=[*["Zürich"] * 5, None])
    expected = bo.load_detector("run").assess(rows, with_reasons=True)
    assert expected["flag"][4:].all()
    expected.loc[4:, "reason"] = ["mass is unusual", "site is missing"]
    assert not [path for path in Path("run/model").rglob("*") if "pkl" in path.name or "pickle" in path.name]
    pd.testing.assert_frame_equal(pyfunc.load_model("run/model").predict(rows), expected)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri(tmp_path / "outputs"))
    mlflow.register_model(f"runs:/{result.record.mlflow_run_id}/model", "rides")
    shutil.move("outputs", "moved")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri(tmp_path / "moved"))
    bo.run("budget=smoke", "stage=scores", "stage.repeats=1", "paths.outputs=moved")
    with served("models:/rides/1", environment_of(tmp_path / "run/model", tmp_path / "bare")) as address:
        pd.testing.assert_frame_equal(post(address, as_json(rows)), expected)
        pd.testing.assert_frame_equal(post(address, rows.to_csv(index=False), "text/csv"), expected)
        spoilt = rows.assign(mass=["heavy", *rows["mass"][1:]])
        assert post(address, as_json(spoilt))["reason"][0].startswith("mass = 'heavy' is not a finite number")
        pd.testing.assert_frame_equal(post(address, as_json(spoilt))[1:], expected[1:])
        lenient = post(address, as_json(rows, false_alarm_rate=0.99, explain=False))
        assert lenient["flag"].equals(expected["p_value"] <= 0.99)
        assert lenient["flag"].sum() > expected["flag"].sum()
        assert set(lenient["reason"]) == {""}
        for body in (as_json(spoilt, bad_cells="error"), json.dumps({"inputs": [[1, 2, 3, 4]]})):
            with pytest.raises(HTTPError, match="400"):
                post(address, body)


def test_the_requirements_cover_every_kind_of_detector(run, tmp_path):
    mixed_table().to_csv("t.csv", index=False)
    model = run(*AUDIT, "dataset.path=t.csv").folder / "model"
    code = "import sys; sys.path.append(sys.argv[1]); import pipeline as bo; [*map(bo.load_detector, sys.argv[2:])]"
    files = [ROOT / f"tests/fixtures/release-0.1/{name}.safetensors" for name in ("sampled", "rgpr", "inducing")]
    python = environment_of(model, tmp_path / "bare") / "bin/python"
    subprocess.run([python, "-c", code, model / "code/bayes_ood.zip", *files], check=True)


def test_a_model_of_images_takes_them_in_their_shape_and_no_column_too_many(run):
    x = np.random.default_rng(0).normal(size=(120, 2, 3)).astype("f4")
    np.save("x.npy", x)
    model = pyfunc.load_model(run(*AUDIT, "dataset=arrays", "dataset.path=x.npy").folder / "model")
    for shaped in (x, x.reshape(120, 6)):
        pd.testing.assert_frame_equal(model.predict(shaped).iloc[:, 1:4], bo.load_detector("run").assess(x).iloc[:, 1:])
    for wide in (np.ones((3, 7)), pd.DataFrame(np.ones((3, 7)))):
        with pytest.raises(MlflowException, match="7 features"):
            model.predict(wide)


def test_a_model_that_the_second_release_registered_loads_after_a_move(cli, tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/fixtures/release-2/outputs.tar.xz") as archive:
        archive.extractall(tmp_path / "outputs")
    bo.run("budget=smoke", "stage=scores", "stage.repeats=1")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_uri(tmp_path / "outputs"))
    found = pyfunc.load_model("models:/m/1").predict(pd.read_csv(ROOT / "tests/fixtures/release-0.1/rows.csv"))
    pd.testing.assert_frame_equal(found, pd.read_csv(ROOT / "tests/fixtures/release-2/audit.csv"), rtol=1e-7)
