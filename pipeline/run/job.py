"""What Hydra calls for a run, or for each job of a sweep."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from pipeline.errors import InputError
from pipeline.files import packaged
from pipeline.run.claims import verdict_summary
from pipeline.run.experiment import run_experiment
from pipeline.run.folder import Record, read_frame
from pipeline.run.lifecycle import log_to_console
from pipeline.run.plan import Request
from pipeline.run.reproduction import run_reproduction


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


def announce(folder: Path, record: Record) -> None:
    """The last words of a command."""
    if record.status == "FINISHED" and not record.children:
        for name in record.tables:
            print((folder / "tables" / f"{name}.md").read_text(encoding="utf-8"))
    if record.status == "FINISHED" or (folder / "metrics.csv").exists():
        print(verdict_summary(read_frame(folder / "claims.csv")))
    if record.summary:
        print(record.summary)
    if record.children:
        print(*record.notes, sep="\n")
    print(f"{'Outputs' if record.status == 'FINISHED' else 'Failed. Log and outputs'}: {folder}")


def run_job(config: DictConfig) -> None:
    log_to_console()
    request, folder = _request(config), Path(HydraConfig.get().runtime.output_dir)
    record = (run_reproduction if config.experiments else run_experiment)(request, folder)
    announce(folder, record)
    if record.status != "FINISHED":
        raise SystemExit(1)
