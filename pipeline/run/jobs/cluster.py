"""Jobs through submitit, under the settings of Hydra's launcher."""

from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import psutil
from omegaconf import DictConfig, OmegaConf

from pipeline.run.jobs.workers import Started, Task, Workers
from pipeline.support.errors import InputError

_CLUSTERS = {"SlurmLauncher": "slurm", "LocalLauncher": "local"}
_FINAL_STATES = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE")


def cluster_of(launcher: DictConfig) -> str | None:
    return _CLUSTERS.get(launcher._target_.rpartition(".")[2])


def stop(jobs: list[Any]) -> None:
    for job in jobs:
        with suppress(OSError, psutil.Error):
            if not job.done():
                job.cancel(check=False)


class _Controller:
    """A local job's id is that of the process that runs it. This is as much of `Popen` as submitit asks of that."""

    def __init__(self, process: psutil.Process) -> None:
        self._process, self.send_signal = process, process.send_signal

    def poll(self) -> int | None:
        with suppress(psutil.TimeoutExpired):
            return self._process.wait(0) or 0
        return None


def submitted_jobs(launcher: DictConfig) -> dict[str, Any]:
    """All that have left a submission in the launcher's folder, by their id."""
    if (cluster := cluster_of(launcher)) is None:
        return {}
    import submitit

    folder = Path(launcher.submitit_folder)
    names = [
        file.name.removesuffix("_submitted.pkl")
        for file in Path(str(folder).partition("%")[0]).rglob("*_submitted.pkl")
    ]
    if cluster == "slurm":
        return {name: submitit.SlurmJob(folder, name) for name in names}
    children: dict[str, Any] = {str(child.pid): _Controller(child) for child in psutil.Process().children()}
    return {name: submitit.LocalJob(folder, name, process=children.get(name)) for name in names}


def wait_for_paused_jobs() -> None:
    """Submitit counts a job as done in any state that it does not know, such as SUSPENDED."""
    from submitit.slurm.slurm import SlurmInfoWatcher, SlurmJob

    class PatientWatcher(SlurmInfoWatcher):
        def is_done(self, job_id: str, mode: str = "standard") -> bool:
            return self.get_state(job_id, mode).upper().startswith(_FINAL_STATES)

    SlurmJob.watcher = PatientWatcher(delay_s=60)


class ClusterWorkers(Workers):
    """Slurm takes `array_parallelism` jobs at once, and the local stand-in `slots`."""

    # Each poll touches the job's folder, which on a cluster is a shared file system.
    seconds_between_polls = 1.0

    def __init__(self, launcher: DictConfig, folder: Path, slots: int) -> None:
        import submitit
        from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

        cluster, shared = cluster_of(launcher), {entry.name for entry in fields(BaseQueueConf)}
        given: Any = OmegaConf.to_container(launcher, resolve=True)
        settings = {key if key in shared else f"{cluster}_{key}": value for key, value in given.items()}
        del settings[f"{cluster}__target_"], settings["submitit_folder"]
        requeues = {key: settings.pop(key) for key in list(settings) if key.endswith("max_num_timeout")}
        wait_for_paused_jobs()
        self.slots = given.get("array_parallelism", slots)
        try:
            self._executor = submitit.AutoExecutor(folder / ".submitit" / "%j", cluster, **requeues)
        except RuntimeError as error:
            raise InputError(f"hydra/launcher={cluster} cannot submit from this machine: {error}") from error
        self._executor.update_parameters(**settings)
        self._jobs: list[Any] = []

    def start(self, task: Task) -> Started:
        self._jobs.append(self._executor.submit(task))
        return self._jobs[-1]

    def close(self) -> None:
        stop(self._jobs)
