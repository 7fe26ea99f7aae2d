"""What Hydra calls for a run, or for each job of a sweep."""

from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from pipeline.run.jobs.cluster import cluster_of
from pipeline.run.jobs.lifecycle import Run, log_to_console
from pipeline.run.jobs.plan import Request, resolve_paths
from pipeline.run.jobs.reproduction import run_alone, run_reproduction
from pipeline.run.jobs.search import Search
from pipeline.run.jobs.sweep import run_in_sweep
from pipeline.run.jobs.user_configs import check_user_configs, config_folders
from pipeline.support.errors import InputError


def _request(config: DictConfig, hydra: Any) -> Request:
    folders = config_folders(hydra)
    choices = dict(hydra.runtime.choices)
    check_user_configs(config, choices, folders)
    start = Path(hydra.runtime.cwd)
    return Request(resolve_paths(config, start), choices, list(hydra.overrides.task), folders, start)


def run_job(config: DictConfig) -> Run | float | None:
    """A sweep gathers its jobs' results itself. A job of a search gives its objective, and any other None."""
    log_to_console()
    hydra = HydraConfig.get()
    request = _request(config, hydra)
    folder = Path(hydra.runtime.output_dir)
    if hydra.mode == RunMode.MULTIRUN:
        run_in_sweep(request, folder, request.start / hydra.sweep.dir, hydra.job.num)
        search = Search.of(hydra.sweeper, config.objective)
        return search.trial_value(folder) if search else None
    if config.objective is not None or hydra.sweeper._target_.endswith(".OptunaSweeper"):
        raise InputError("a search is a sweep; add -m, hydra/sweeper=optuna and objective=METRIC")
    if config.experiments:
        return run_reproduction(request, folder, None, hydra.launcher)
    if cluster_of(hydra.launcher) == "slurm":
        raise InputError("Hydra submits only sweeps, and this would run here; add -m to send it to Slurm")
    return run_alone(request, folder)
