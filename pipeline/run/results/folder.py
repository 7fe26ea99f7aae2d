"""A run's folder: what is written there, and reading it back."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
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
_EVERY_RUN = ["run.log", "metrics.csv", "claims.csv", "report.html"]
_BY_KIND = {"experiment": ["config.yaml"], "reproduction": ["config.yaml"], "sweep": ["jobs.csv"]}
_FIGURE_FORMATS, _TABLE_FORMATS = ("png", "pdf"), ("csv", "md", "tex")


@dataclass
class Record:
    """run.json. `kind` is experiment, reproduction or sweep, and `status` is as in MLflow.

    `children` are the folders of a reproduction's or sweep's runs. Their `threads` are those of each job.
    `files` are the results that it wrote. `reused_from` is the start of the run that computed them, if another did.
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
    files: list[str] = field(default_factory=list)
    reused_from: str = ""

    @property
    def fixed_names(self) -> list[str]:
        return [*_EVERY_RUN, *_BY_KIND[self.kind], RECORD]

    def paths(self, folder: Path) -> list[Path]:
        """The files that this run has written, with its record last."""
        return [path for name in (*self.files, *self.fixed_names) if (path := folder / name).is_file()]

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
        if not isinstance(content, dict) or "format_version" not in content:
            raise InputError(f"{folder / RECORD} is not the record of a run; choose another folder")
        if "files" not in content:
            # The first release did not list them.
            arrays = [f"arrays/{path.name}" for path in (folder / "arrays").glob("*.npy")]
            listed = result_names(content.get("figures", ()), content.get("tables", ()))
            content["files"] = [*listed, *arrays, "detector/detector.safetensors"]
        if content.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {content.get('format_version')}; upgrade bayes-ood to open it"
            )
        return cls(**{entry.name: content[entry.name] for entry in fields(cls) if entry.name in content})


def result_names(figures: Iterable[str], tables: Iterable[str]) -> list[str]:
    pictures = [f"figures/{name}.{suffix}" for name in figures for suffix in _FIGURE_FORMATS]
    return pictures + [f"tables/{name}.{suffix}" for name in tables for suffix in _TABLE_FORMATS]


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


def write_result(folder: Path, record: Record, result: StageResult, metrics: pd.DataFrame) -> None:
    tables = {}
    for name, table in result.tables.items():
        numbers, readable, caption = fill(table, metrics)
        if numbers.empty:
            continue
        if record.embedded_sample:
            numbers["data"] = "embedded sample"
            caption += " Computed on the embedded sample: not comparable with published values."
        tables[name := file_name(name)] = numbers, readable, caption
        record.tables[name] = {"caption": caption, "columns": list(readable), "rows": readable.to_numpy().tolist()}
    figures = {file_name(name): picture for name, picture in result.figures.items()}
    arrays = {f"arrays/{file_name(name)}.npy": array for name, array in result.arrays.items()}
    record.figures |= {name: picture.caption for name, picture in figures.items()}
    # On record before they exist, so that none is taken for a user's own if this run is killed.
    record.files = [*result_names(figures, tables), *arrays, *result.files]
    record.write(folder)
    for name in record.files:
        (folder / name).parent.mkdir(exist_ok=True)
    for name, parts in tables.items():
        write_table(folder / "tables" / name, *parts)
    for name, picture in figures.items():
        for suffix in _FIGURE_FORMATS:
            picture.figure.savefig(
                folder / "figures" / f"{name}.{suffix}", dpi=130, bbox_inches="tight", pad_inches=0.08
            )
    for name, array in arrays.items():
        np.save(folder / name, array.numpy())
    for name, write in result.files.items():
        write(folder / name)
