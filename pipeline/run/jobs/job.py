"""What Hydra calls for a run, or for each job of a sweep."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from pipeline.run.jobs.cluster import cluster_of
from pipeline.run.jobs.lifecycle import Run, log_to_console
from pipeline.run.jobs.plan import Request, resolve_paths
from pipeline.run.jobs.reproduction import run_alone, run_reproduction
from pipeline.run.jobs.search import Search
from pipeline.run.jobs.sweep import run_in_sweep
from pipeline.support.errors import InputError


def _request(config: DictConfig) -> Request:
    hydra = HydraConfig.get()
    folders = [source.path for source in hydra.runtime.config_sources if source.provider == "command-line"]
    built_in = next(source.path for source in hydra.runtime.config_sources if source.provider == "main")
    choices = dict(hydra.runtime.choices)
    # Hydra would take the built-in file and say nothing.
    for file in (f"{group.partition('@')[0]}/{choice}.yaml" for group, choice in choices.items()):
        for folder in folders:
            if Path(folder, file).exists() and Path(built_in, file).exists():
                raise InputError(f"{Path(folder, file)} has the name of a built-in config, which hides it; rename it")
    start = Path(hydra.runtime.cwd)
    return Request(resolve_paths(config, start), choices, list(hydra.overrides.task), folders, start)


def run_job(config: DictConfig) -> Run | float | None:
    """A sweep gathers its jobs' results itself. A job of a search gives its objective, and any other None."""
    log_to_console()
    hydra = HydraConfig.get()
    request, folder = _request(config), Path(hydra.runtime.output_dir)
    if hydra.mode == RunMode.MULTIRUN:
        run_in_sweep(request, folder, request.start / hydra.sweep.dir, hydra.job.num)
        return search.told(folder) if (search := Search.of(hydra.sweeper, config.objective)) else None
    if config.objective is not None or hydra.sweeper._target_.endswith(".OptunaSweeper"):
        raise InputError("a search is a sweep; add -m, hydra/sweeper=optuna and objective=METRIC")
    if config.experiments:
        return run_reproduction(request, folder, None, hydra.launcher)
    if cluster_of(hydra.launcher) == "slurm":
        raise InputError("Hydra submits only sweeps, and this would run here; add -m to send it to Slurm")
    return run_alone(request, folder)
