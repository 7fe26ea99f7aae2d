"""Open a sweep's parent run when Hydra starts a multirun. Imports nothing heavy until then."""

import sys
from contextlib import ExitStack
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

# `execute` holds this open. Hydra's own closing callback is skipped when a sweep fails or is interrupted.
OPEN_SWEEP = ExitStack()
# Hydra hands no result back, so the run that a command has opened is left here.
OPENED_RUNS: list[Any] = []


class SweepRefused(BaseException):
    """Carries its cause past Hydra, which would turn an `Exception` in a callback into a warning, and go on."""


class SweepHook(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        print("Starting the sweep. Loading the libraries takes some seconds.", file=sys.stderr, flush=True)
        from pipeline.run.jobs.sweep import sweep_run

        try:
            OPENED_RUNS.append(OPEN_SWEEP.enter_context(sweep_run(config)))
        except Exception as error:
            raise SweepRefused from error
