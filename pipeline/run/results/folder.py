"""A run's folder: what is written there, and reading it back."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.run.results import version1
from pipeline.support.errors import InputError
from pipeline.support.files import atomic_write
from pipeline.support.text import as_written

FORMAT_VERSION = 2
RECORD = "run.json"
LABELS = ["model", "inference", "setting", "ood_set", "metric"]
METRIC_COLUMNS = [*LABELS, "value", "spread", "low", "high", "converged", "error"]
_EVERY_RUN = ["run.log", "metrics.csv", "claims.csv", "report.html"]
_BY_KIND = {"experiment": ["config.yaml"], "reproduction": ["config.yaml"], "sweep": ["jobs.csv"]}
FIGURE_FORMATS = ("png", "pdf")
TABLE_FORMATS = ("csv", "md", "tex")
_NUMBER_COLUMNS = ["value", "spread", "low", "high", "error", "published", "published_spread"]


@dataclass
class Record:
    """run.json. `kind` is experiment, reproduction or sweep, and `status` is as in MLflow, or SKIPPED.

    `children` are the folders of a reproduction's or sweep's runs. Their `threads` are those of each job.
    `files` are the results that it wrote. `reused_from` is the start of the run that computed them, if another did.
    `choices` are Hydra's, and `links` the keys that repeat another's value. `panels` are boxes in the figures.
    The `private` files stay out of MLflow. A table among them has its rows there alone.
    `quantities` and `labels` say how its metrics and their labels read, and `papers` where its claims come from.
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
    choices: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    swept: list[str] = field(default_factory=list)
    planned_jobs: int = 0
    panels: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    private: list[str] = field(default_factory=list)
    quantities: list[dict[str, Any]] = field(default_factory=list)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    papers: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def fixed_names(self) -> list[str]:
        return [*_EVERY_RUN, *_BY_KIND[self.kind], RECORD]

    def paths(self, folder: Path) -> list[Path]:
        """The files that this run has written, with its record last."""
        paths = [folder / name for name in (*self.files, *self.fixed_names)]
        return [path for path in paths if path.is_file()]

    @property
    def is_skipped(self) -> bool:
        """Its `error` says why."""
        return self.status == "SKIPPED"

    @property
    def failure(self) -> str:
        """Empty for a finished or skipped run. A killed process leaves its record RUNNING."""
        if self.status == "FINISHED" or self.is_skipped:
            return ""
        return self.error or "did not finish: it was killed, or is still running"

    def given(self, key: str) -> str:
        """The value that its command gave this key."""
        for word in reversed(self.overrides):
            given_key, _, value = word.lstrip("+~").partition("=")
            if given_key == key:
                return value.strip("'\"")
        return ""

    def settings(self, keys: Iterable[str]) -> str:
        return " ".join(f"{key}={self.given(key)}" for key in keys)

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
        version = content["format_version"]
        if version == 1:
            content = _from_version1(content, folder)
        elif version != FORMAT_VERSION:
            raise InputError(f"{folder} has format version {version}; upgrade bayes-ood to open it")
        return cls(**{entry.name: content[entry.name] for entry in fields(cls) if entry.name in content})


def _from_version1(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    if "files" not in content:
        # The first release did not list them.
        results = result_names(content.get("figures", ()), content.get("tables", ()))
        arrays = [f"arrays/{path.name}" for path in (folder / "arrays").glob("*.npy")]
        content["files"] = [*results, *arrays, "detector/detector.safetensors"]
    return content | {"format_version": FORMAT_VERSION, "papers": version1.papers()}


def _read_text_cells(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False).map(as_written)


def shown_rows(folder: Path, record: Record, table: str) -> list[list[str]]:
    if "rows" in record.tables[table]:
        return record.tables[table]["rows"]
    path = folder / "tables" / f"{table}.csv"
    return _read_text_cells(path).to_numpy().tolist() if path.exists() else []


def result_names(figures: Iterable[str], tables: Iterable[str]) -> list[str]:
    pictures = [f"figures/{name}.{suffix}" for name in figures for suffix in FIGURE_FORMATS]
    return pictures + [f"tables/{name}.{suffix}" for name in tables for suffix in TABLE_FORMATS]


def read_frame(path: Path) -> pd.DataFrame:
    """metrics.csv or claims.csv. Labels stay text, even when empty or spelled like numbers."""
    if not path.exists():
        return pd.DataFrame()
    frame = _read_text_cells(path)
    for column in frame.columns.intersection(_NUMBER_COLUMNS):
        frame[column] = frame[column].replace("", "nan").map(float).astype(float)
    if "converged" in frame:
        frame["converged"] = frame["converged"] == "True"
    return frame
