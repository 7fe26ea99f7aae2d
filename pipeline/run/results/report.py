"""One static HTML page for a run, built from its folder alone."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from pipeline.core.types import ANSWER
from pipeline.run.results.claims import HEADLINE_KINDS, KINDS
from pipeline.run.results.folder import RECORD, Record, read_frame, shown_rows
from pipeline.run.results.tally import counts, headline, once_each, with_all_columns
from pipeline.run.results.terms import Glossary
from pipeline.run.results.verdicts import COLUMNS, VERDICTS
from pipeline.support.errors import InputError
from pipeline.support.files import atomic_write

_FIRST, _SECOND, _OURS = "first", "second", "ours"


@dataclass(frozen=True)
class _Section:
    name: str
    folder: Path
    record: Record
    is_child: bool = True

    def link(self, file: str) -> str:
        """From the report to one of this run's files."""
        return quote(self.path(file))

    def path(self, file: str) -> str:
        return f"{self.name}/{file}" if self.is_child else file

    def rows(self, table: str) -> list[list[str]]:
        return shown_rows(self.folder, self.record, table)

    def anchor(self, shown_in: str) -> str:
        """Of figures/NAME, figures/NAME#PANEL or tables/NAME."""
        return re.sub(r"[^\w.-]+", "-", f"{self.name}/{shown_in}".replace("#", "#panel-")).rstrip("-")

    def image(self, figure: str) -> tuple[str, int] | None:
        """The picture as a data address, so that the page can travel alone, and its width. None if its file is gone."""
        path = self.folder / "figures" / f"{figure}.png"
        with suppress(OSError), Image.open(path) as picture:
            return f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}", picture.width
        return None


def _child(folder: Path, name: str) -> _Section:
    try:
        record = Record.read(folder / name)
    except InputError as error:
        cause = str(error) if (folder / name / RECORD).exists() else "not started, or its folder is gone"
        record = Record(name, name, "", error=cause)
    return _Section(name, folder / name, record)


def templates() -> Environment:
    return Environment(loader=PackageLoader("pipeline.run.results"), autoescape=True, undefined=StrictUndefined)


def _claims(folder: Path, children: list[_Section]) -> pd.DataFrame:
    # The children's own files are the source: they are there even if the parent was killed.
    frames = [read_frame(child.folder / "claims.csv") for child in children]
    covered = {name for frame in frames for name in frame.get("experiment", [])}
    if len(listed := read_frame(folder / "claims.csv")):
        frames.append(listed[~listed["experiment"].isin(covered)])
    frames = [with_all_columns(frame) for frame in frames if len(frame)]
    claims = once_each(pd.concat(frames, ignore_index=True).fillna("")) if frames else pd.DataFrame(columns=COLUMNS)
    papers = claims["source"].astype(str).str.startswith("RGPR").map({False: _FIRST, True: _SECOND})
    return claims.assign(whose=papers.where(claims["kind"].isin(HEADLINE_KINDS), _OURS))


def _by_author(children: list[_Section], claims: pd.DataFrame) -> dict[str, list[_Section]]:
    """An experiment is a paper's if it has one of that paper's claims."""
    papers = claims[claims["whose"] != _OURS].groupby("experiment")["whose"].first()
    return {
        whose: [child for child in children if papers.get(child.name, _OURS) == whose]
        for whose in (_FIRST, _SECOND, _OURS)
    }


def write_report(folder: Path) -> Path:
    own = _Section("run", folder, Record.read(folder), is_child=False)
    children = [_child(folder, name) for name in own.record.children]
    is_reproduction, pending = own.record.kind == "reproduction", []
    if is_reproduction and own.record.status == "RUNNING":
        pending = [child.name for child in children if child.record.status == "RUNNING"]
        children = [child for child in children if child.name not in pending]
    claims = _claims(folder, children if is_reproduction else [])
    page = (
        templates()
        .get_template("report.html.jinja")
        .render(
            run=own.record,
            own=own,
            answer=ANSWER,
            claims=claims.to_dict("records"),
            counts=counts(claims) if len(claims) else None,
            headline=headline(claims),
            meanings=VERDICTS,
            kinds=KINDS,
            glossary=Glossary(),
            homes={child.name: child for child in children} if is_reproduction else {own.record.name: own},
            children=children,
            pending=pending,
            parts=_by_author(children, claims) if is_reproduction else {},
        )
    )
    with atomic_write(folder / "report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")
    return folder / "report.html"


def latest_run(outputs: Path) -> Path:
    """The latest reproduction, or else the latest run."""
    folders = sorted(path.parent for path in (outputs / "runs").glob(f"*/{RECORD}"))
    if not folders:
        raise InputError(f"{outputs} holds no runs yet; run bayes-ood reproduce first, or name a run's folder")
    return ([folder for folder in folders if folder.name.endswith("_reproduce")] or folders)[-1]
