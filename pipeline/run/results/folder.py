"""A run's folder: what is written there, and reading it back."""

import json
from dataclasses import asdict, dataclass, field, fields
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import InputError
from pipeline.files import atomic_write
from pipeline.run.results.table_files import fill, write_table
from pipeline.text import file_name
from pipeline.types import Metric, StageResult

FORMAT_VERSION = 1
RECORD = "run.json"
LABELS = ["model", "inference", "setting", "ood_set", "metric"]
_METRIC_COLUMNS = [*LABELS, "value", "spread", "low", "high", "converged"]
_WRITTEN = [RECORD, "run.log", "config.yaml", "metrics.csv", "claims.csv", "jobs.csv", "report.html"]
_FOLDERS = ["figures", "tables", "arrays", "detector"]


@dataclass
class Record:
    """run.json. `kind` is experiment, reproduction or sweep, and `status` is as in MLflow.

    `children` are the folders of a reproduction's or sweep's runs. A sweep's `threads` are those of each job.
    """

    name: str
    title: str
    command: str
    format_version: int = FORMAT_VERSION
    kind: str = "experiment"
    status: str = "RUNNING"
    error: str = ""
    summary: str = ""
    started: str = ""
    seconds: float = 0.0
    peak_memory_mb: float = 0.0
    threads: int = 0
    code_version: str = ""
    mlflow_run_id: str | None = None
    overrides: list[str] = field(default_factory=list)
    data_hashes: dict[str, str] = field(default_factory=dict)
    embedded_sample: bool = False
    notes: list[str] = field(default_factory=list)
    figures: dict[str, str] = field(default_factory=dict)
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    children: list[str] = field(default_factory=list)

    @property
    def failure(self) -> str:
        """Empty for a finished run. A killed process leaves its record RUNNING."""
        return "" if self.status == "FINISHED" else self.error or "did not finish: it was killed, or is still running"

    def write(self, folder: Path) -> None:
        with atomic_write(folder / RECORD) as scratch:
            scratch.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Record":
        try:
            content = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise InputError(f"{folder} is not a readable run folder: {error}") from error
        if content.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {content.get('format_version')}; upgrade bayes-ood to open it"
            )
        return cls(**{entry.name: content[entry.name] for entry in fields(cls) if entry.name in content})


def make_room(folder: Path) -> None:
    """Move an earlier run's results in this folder to `earlier-N`, so that nothing is overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    children = Record.read(folder).children if (folder / RECORD).exists() else []
    present = [folder / name for name in (*children, *_FOLDERS, *_WRITTEN) if (folder / name).exists()]
    if present:
        archive = next(path for number in count(1) if not (path := folder / f"earlier-{number}").exists())
        for path in present:
            target = archive / path.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)


def results_in(folder: Path) -> list[Path]:
    """A run's own files and folders, without its children's and earlier runs'."""
    return [folder / name for name in (*_WRITTEN, *_FOLDERS) if (folder / name).exists()]


def metrics_frame(metrics: list[Metric]) -> pd.DataFrame:
    frame = pd.DataFrame(map(asdict, metrics), columns=_METRIC_COLUMNS)
    return frame.astype({"value": float, "spread": float, "low": float, "high": float, "converged": bool})


def read_frame(path: Path) -> pd.DataFrame:
    """metrics.csv or claims.csv. Labels stay text, even when empty or spelled like numbers."""
    if not path.exists():
        return pd.DataFrame()
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    for column in frame.columns.intersection(["value", "spread", "low", "high", "published"]):
        frame[column] = frame[column].replace("", "nan").map(float).astype(float)
    if "converged" in frame:
        frame["converged"] = frame["converged"] == "True"
    return frame


def add_table(
    folder: Path, record: Record, name: str, numbers: pd.DataFrame, readable: pd.DataFrame, caption: str
) -> None:
    write_table(folder / "tables" / file_name(name), numbers, readable, caption)
    record.tables[file_name(name)] = {
        "caption": caption,
        "columns": list(readable),
        "rows": readable.to_numpy().tolist(),
    }


def write_result(folder: Path, record: Record, result: StageResult, metrics: pd.DataFrame) -> None:
    for name, table in result.tables.items():
        numbers, readable, caption = fill(table, metrics)
        if numbers.empty:
            continue
        if record.embedded_sample:
            numbers["data"] = "embedded sample"
            caption += " Computed on the embedded sample: not comparable with published values."
        add_table(folder, record, name, numbers, readable, caption)
    for name, picture in result.figures.items():
        (folder / "figures").mkdir(exist_ok=True)
        for suffix in ("png", "pdf"):
            path = folder / "figures" / f"{file_name(name)}.{suffix}"
            picture.figure.savefig(path, dpi=130, bbox_inches="tight", pad_inches=0.08)
        record.figures[file_name(name)] = picture.caption
    for name, array in result.arrays.items():
        (folder / "arrays").mkdir(exist_ok=True)
        np.save(folder / "arrays" / f"{file_name(name)}.npy", array.numpy())
    for name, write in result.folders.items():
        write(folder / name)
