"""Jobs through submitit, under the settings of Hydra's launcher."""

import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol

import psutil
from omegaconf import DictConfig, OmegaConf

from pipeline.run.jobs.workers import Started, Task, Workers
from pipeline.support.errors import InputError

_CLUSTERS = {"SlurmLauncher": "slurm", "LocalLauncher": "local"}
_FINAL_STATES = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE")
# Each call of a job's `done` touches its folder, which on a cluster is on a shared file system.
_SECONDS_BETWEEN_POLLS = 1.0


class _Job(Protocol):
    def done(self) -> bool: ...

    def cancel(self, check: bool) -> None: ...


def cluster_of(launcher: DictConfig) -> str | None:
    """Submitit's name for where the launcher runs its jobs. None if it is not one of submitit's."""
    return _CLUSTERS.get(launcher._target_.rpartition(".")[2])


def wait_for_paused_jobs() -> None:
    """Submitit counts a job as done in any state that it does not know, such as SUSPENDED, and has no option for it.

    All its jobs share one watcher, so this holds for those of Hydra's launcher too.
    """
    from submitit.slurm.slurm import SlurmInfoWatcher, SlurmJob

    class PatientWatcher(SlurmInfoWatcher):
        def is_done(self, job_id: str, mode: str = "standard") -> bool:
            return self.get_state(job_id, mode).upper().startswith(_FINAL_STATES)

    SlurmJob.watcher = PatientWatcher(delay_s=60)


def _cancel(jobs: Sequence[_Job]) -> None:
    for job in jobs:
        with suppress(OSError, psutil.Error):
            if not job.done():
                job.cancel(check=False)


class ClusterWorkers(Workers):
    """Slurm takes `array_parallelism` jobs at once, and the local stand-in `slots`."""

    seconds_between_polls = _SECONDS_BETWEEN_POLLS

    def __init__(self, launcher: DictConfig, folder: Path, slots: int) -> None:
        import submitit
        from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

        cluster = cluster_of(launcher)
        settings: Any = OmegaConf.to_container(launcher, resolve=True)
        del settings["_target_"], settings["submitit_folder"]
        self.slots = settings.get("array_parallelism", slots)
        # Submitit wants the cluster's name before each setting that not all clusters have.
        common = {field.name for field in fields(BaseQueueConf)}
        parameters = {key if key in common else f"{cluster}_{key}": value for key, value in settings.items()}
        # It takes this one setting when the executor is made.
        requeues = {key: parameters.pop(key) for key in list(parameters) if key.endswith("max_num_timeout")}
        wait_for_paused_jobs()
        try:
            self._executor = submitit.AutoExecutor(folder / ".submitit" / "%j", cluster, **requeues)
        except RuntimeError as error:
            raise InputError(f"hydra/launcher={cluster} cannot submit from this machine: {error}") from error
        self._executor.update_parameters(**parameters)
        self._jobs: list[_Job] = []

    def start(self, task: Task) -> Started:
        job = self._executor.submit(task)
        self._jobs.append(job)
        return job

    def close(self) -> None:
        _cancel(self._jobs)


@dataclass(frozen=True)
class _LocalJob:
    """Submitit makes a job of Slurm's from its id, but a local one only from the `Popen` that started it."""

    process: psutil.Process

    def done(self) -> bool:
        try:
            return self.process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def cancel(self, check: bool) -> None:
        self.process.send_signal(signal.SIGINT)


def _submitted_ids(launcher: DictConfig) -> set[str]:
    """Hydra's launcher keeps its jobs to itself, and submitit cannot list jobs. Each has left a file, though."""
    root = Path(launcher.submitit_folder.partition("%")[0])
    return {file.name.removesuffix("_submitted.pkl") for file in root.rglob("*_submitted.pkl")}


def _jobs_by_id(launcher: DictConfig, ids: set[str]) -> list[_Job]:
    import submitit

    if cluster_of(launcher) == "slurm":
        return [submitit.SlurmJob(launcher.submitit_folder, job_id) for job_id in ids]
    # A local job's id is that of the process that runs it.
    return [_LocalJob(child) for child in psutil.Process().children() if str(child.pid) in ids]


@contextmanager
def all_jobs_ended(launcher: DictConfig) -> Iterator[None]:
    """Around a sweep. Hydra's launcher raises at the first dead job while others still run, and cancels none."""
    if cluster_of(launcher) is None:
        yield
        return
    wait_for_paused_jobs()
    earlier_ids = _submitted_ids(launcher)
    try:
        yield
    except BaseException as error:
        ids = _submitted_ids(launcher) - earlier_ids
        jobs = _jobs_by_id(launcher, ids)
        try:
            if not ids or not isinstance(error, Exception):
                raise
            # The jobs' records tell what has failed.
            for job in jobs:
                while not job.done():
                    time.sleep(_SECONDS_BETWEEN_POLLS)
        finally:
            _cancel(jobs)
