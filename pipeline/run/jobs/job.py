"""What Hydra calls for a run, or for each job of a sweep."""

import logging
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from pipeline.errors import InputError
from pipeline.files import packaged
from pipeline.run.announce import announce
from pipeline.run.jobs.experiment import run_experiment
from pipeline.run.jobs.lifecycle import log_to_console
from pipeline.run.jobs.plan import Request
from pipeline.run.jobs.reproduction import run_reproduction
from pipeline.run.jobs.sweep import joined

log = logging.getLogger(__name__)


def _request(config: DictConfig) -> Request:
    hydra = HydraConfig.get()
    folders = [source.path for source in hydra.runtime.config_sources if source.provider == "command-line"]
    choices = dict(hydra.runtime.choices)
    # Hydra would take the built-in file and say nothing.
    for file in (f"{group.partition('@')[0]}/{choice}.yaml" for group, choice in choices.items()):
        for folder in folders:
            if Path(folder, file).exists() and (packaged("conf") / file).exists():
                raise InputError(f"{Path(folder, file)} has the name of a built-in config, which hides it; rename it")
    return Request(config, choices, list(hydra.overrides.task), folders)


def run_job(config: DictConfig) -> None:
    log_to_console()
    hydra, run = HydraConfig.get(), run_reproduction if config.experiments else run_experiment
    request, folder = _request(config), Path(hydra.runtime.output_dir)
    if hydra.mode != RunMode.MULTIRUN:
        announce(folder, run(request, folder))
        return
    # A job's failure stays in its record: raising it would stop the jobs after it.
    with joined(Path(hydra.sweep.dir).absolute(), hydra.job.num, folder) as sweep:
        log.info("Job %d: %s", hydra.job.num, " ".join(request.overrides))
        run(request, folder, sweep)
