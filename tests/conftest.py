import os
import sys
from unittest import mock

import pytest
from hypothesis import settings

os.environ["BAYES_OOD_OFFLINE"] = "1"
for name in ("BAYES_OOD_DATA", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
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
