import gc
import os
import shutil
import sys
from functools import partial
from unittest import mock

import pytest
from hypothesis import settings

os.environ["BAYES_OOD_OFFLINE"] = "1"
for name in ("BAYES_OOD_DATA", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # All that the tests import stays, and each full collection would search it again.
    gc.freeze()


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from tests.helpers import mlflow_client

    folder = tmp_path_factory.mktemp("store")
    mlflow_client(folder)
    return folder / "mlflow.db"


@pytest.fixture
def quick_stores(empty_store, monkeypatch):
    """A new store is a copy of an empty one, which spares each test MLflow's migrations. Subprocesses run them."""
    from pipeline.run.tracking import store, tracker

    def open_store(outputs, original=tracker._open_store):
        if store.tracking_uri(outputs) == store.local_uri(outputs) and not (outputs / "mlflow.db").exists():
            shutil.copy(empty_store, outputs)
        return original(outputs)

    monkeypatch.setattr(tracker, "_open_store", open_store)


@pytest.fixture
def blank_figures(request, monkeypatch):
    """Figures are built and saved, but rendered only in subprocesses and in tests marked `draws`."""
    from matplotlib.figure import Figure

    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr(Figure, "draw", lambda figure, renderer: None)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys, quick_stores, blank_figures):
    """Run the command in this process, in an empty folder. Returns the exit code and all it printed."""
    import logging
    import signal

    from pipeline.run.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*words):
        monkeypatch.chdir(tmp_path)
        code, handler = 0, signal.getsignal(signal.SIGTERM)
        with mock.patch.object(sys, "argv", ["bayes-ood", *map(str, words)]), mock.patch.dict(os.environ):
            try:
                main()
            except SystemExit as stop:
                code = stop.code
        signal.signal(signal.SIGTERM, handler)
        logging.getLogger("pipeline").handlers.clear()
        logging.getLogger("pipeline").propagate = True
        printed = "".join(capsys.readouterr())
        return (1, printed + code) if isinstance(code, str) else (code or 0, printed)

    return run


@pytest.fixture
def run(tmp_path, monkeypatch, blank_figures):
    """`bo.run` without MLflow, in an empty folder."""
    import pipeline as bo

    monkeypatch.chdir(tmp_path)
    return partial(bo.run, track=False)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    from tests.encoders import text_encoder

    return text_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def tiny_vit(tmp_path_factory):
    from tests.encoders import picture_encoder

    return picture_encoder(tmp_path_factory.mktemp("vit"))


@pytest.fixture(scope="session")
def minilm():
    from tests.encoders import MINILM, fetch

    fetch(MINILM)
    return MINILM
