"""A run's results as Python objects, read from its folder."""

import base64
from dataclasses import dataclass, field
from pathlib import Path, PosixPath
from typing import Any

import pandas as pd

from pipeline.run.results.folder import METRIC_COLUMNS, RECORD, Record, read_frame, shown_rows
from pipeline.run.results.report import gallery_of, templates
from pipeline.run.results.tally import counts
from pipeline.run.results.verdicts import COLUMNS
from pipeline.run.results.version1 import with_all_columns
from pipeline.support.text import as_written


class FigurePath(PosixPath):
    """The path of a PNG file, which a notebook shows as the picture."""

    def _repr_png_(self) -> bytes | None:
        return self.read_bytes() if self.suffix == ".png" and self.is_file() else None


@dataclass(frozen=True, repr=False, eq=False)
class RunResult:
    """The `tables` and `figures` of a reproduction's experiments, or of a sweep's jobs, go by "FOLDER/NAME"."""

    folder: Path
    metrics: pd.DataFrame
    claims: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    figures: dict[str, FigurePath]
    record: Record = field(repr=False)

    def __repr__(self) -> str:
        lines = [f"{self.record.title} ({self.record.status.lower()}), in {self.folder}"]
        lines.append(f"metrics: {len(self.metrics):,} rows; claims: {len(self.claims):,} rows")
        lines += [f"{name}: {', '.join(getattr(self, name)) or 'none'}" for name in ("tables", "figures")]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        """Its own figures and tables. Those of the runs under it would be too many, and are listed."""
        paths = {name: path for name, path in self.figures.items() if name in self.record.figures}
        pictures = {name: base64.b64encode(path.read_bytes()).decode() for name, path in paths.items()}
        verdicts = counts(self.claims) if len(self.claims) else None
        rows = {name: shown_rows(self.folder, self.record, name) for name in self.record.tables}
        page = templates().get_template("notebook.html.jinja")
        gallery = gallery_of(self.folder, self.record)
        return page.render(result=self, pictures=pictures, counts=verdicts, rows=rows, gallery=gallery)


def _read_table(path: Path, about: dict[str, Any]) -> pd.DataFrame:
    """Its labels stay text, even when they are spelled like numbers."""
    keys = about.get("keys", 1)
    labels = dict.fromkeys(range(keys), as_written)
    return pd.read_csv(path, converters=labels).rename(columns=as_written)


def _runs_under(folder: Path, prefix: str = "") -> dict[str, Record]:
    record = Record.read(folder / prefix)
    runs = {prefix: record}
    for child in record.children:
        if (folder / prefix / child / RECORD).exists():
            runs |= _runs_under(folder, f"{prefix}{child}/")
    return runs


def load_run(folder: str | Path) -> RunResult:
    """Read the results of a run, of this release or an earlier one.

    Parameters
    ----------
    folder : str or Path
        Of an experiment, an audit, a sweep or a reproduction.

    Returns
    -------
    RunResult
        `metrics` has one number a row, and `claims` one claim a row with its verdict. `tables` maps each name to a
        DataFrame, and `figures` to the path of a PNG file, which a notebook shows. `folder` has all the files.

    Examples
    --------
    >>> folder = bo.run("experiment=table1", "budget=smoke", track=False).folder
    >>> bo.load_run(folder).tables["table1"].shape[0]
    2
    """
    folder = Path(folder).expanduser().absolute()
    runs = _runs_under(folder)
    tables = {}
    figures = {}
    for prefix, record in runs.items():
        for name, about in record.tables.items():
            path = folder / prefix / "tables" / f"{name}.csv"
            if path.exists():
                tables[prefix + name] = _read_table(path, about)
        for name in record.figures:
            picture = FigurePath(folder, prefix, "figures", f"{name}.png")
            if picture.exists():
                figures[prefix + name] = picture
    metrics = read_frame(folder / "metrics.csv")
    if not len(metrics.columns):
        metrics = pd.DataFrame(columns=METRIC_COLUMNS)
    claims = read_frame(folder / "claims.csv")
    claims = with_all_columns(claims) if len(claims.columns) else pd.DataFrame(columns=COLUMNS)
    claims = claims.astype({name: int for name in ("seeds", "seeds_agreeing") if name in claims})
    return RunResult(folder, metrics, claims, tables, figures, runs[""])
