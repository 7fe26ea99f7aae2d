"""Open a sweep's parent run when Hydra starts a multirun. Imports nothing heavy until then."""

from contextlib import ExitStack
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from pipeline.run.failures import explain

# The command holds this open. Hydra's own closing callback is skipped when a sweep fails or is interrupted.
OPEN_SWEEP = ExitStack()


class SweepHook(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from pipeline.run.jobs.sweep import sweep_run

        try:
            OPEN_SWEEP.enter_context(sweep_run(config))
        except Exception as error:
            # Hydra would turn any other exception into a warning, and go on.
            raise SystemExit(f"error: {explain(error)}") from error
