"""One static HTML page for a run, built from its folder alone."""

import base64
import html
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from pipeline.core.types import ANSWER, GALLERY, HOW_TO_USE
from pipeline.run.results.claims import HEADLINE_KINDS, KINDS
from pipeline.run.results.findings import FINDING_VERDICTS, by_paper, headline, is_open, judged_findings
from pipeline.run.results.folder import RECORD, Record, read_frame, shown_rows
from pipeline.run.results.papers import Paper, papers_among
from pipeline.run.results.tally import alike, counts, joint_statement, once_each, standing
from pipeline.run.results.terms import Glossary
from pipeline.run.results.verdicts import COLUMNS, VERDICTS
from pipeline.run.results.version1 import with_all_columns
from pipeline.support.errors import InputError
from pipeline.support.files import atomic_write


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


@dataclass(frozen=True)
class _Chapter:
    """The experiments of a reproduction that stand under one heading."""

    heading: str
    sections: list[_Section]


def _with_italics(text: str) -> str:
    """As HTML."""
    return re.sub(r"\*(.+?)\*", r"<i>\1</i>", html.escape(text, quote=False))


def templates() -> Environment:
    loader = PackageLoader("pipeline.run.results")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["with_italics"] = _with_italics
    return environment


def _claims(folder: Path, children: list[_Section]) -> pd.DataFrame:
    # The children's files come first: they are there even if the parent was killed.
    frames = [read_frame(child.folder / "claims.csv") for child in children]
    covered = {name for frame in frames for name in frame.get("experiment", [])}
    of_parent = read_frame(folder / "claims.csv")
    if len(of_parent):
        frames.append(of_parent[~of_parent["experiment"].isin(covered)])
    frames = [with_all_columns(frame) for frame in frames if len(frame)]
    claims = once_each(pd.concat(frames, ignore_index=True).fillna("")) if frames else pd.DataFrame(columns=COLUMNS)
    return claims.assign(is_ours=~claims["kind"].isin(HEADLINE_KINDS))


def _chapters(children: list[_Section], claims: pd.DataFrame, papers: dict[str, Paper]) -> list[_Chapter]:
    """An experiment is a paper's if it has one of that paper's claims."""
    paper_of = claims[~claims["is_ours"]].groupby("experiment")["paper"].first()
    of_papers = {name: _Chapter(paper.heading, []) for name, paper in papers.items()}
    of_others = _Chapter("Other sources", [])
    ours = _Chapter("Our own experiments", [])
    for child in children:
        if child.name in paper_of:
            of_papers.get(paper_of[child.name], of_others).sections.append(child)
        else:
            ours.sections.append(child)
    return [chapter for chapter in (*of_papers.values(), of_others, ours) if chapter.sections]


def gallery_of(folder: Path, record: Record) -> list[dict[str, Any]]:
    with suppress(OSError, ValueError):
        return json.loads((folder / GALLERY).read_text(encoding="utf-8")) if GALLERY in record.files else []
    return []


def _around_gallery(summary: str) -> tuple[str, str]:
    """The paragraphs on the saved detector, and the others."""
    before, marker, after = summary.partition(HOW_TO_USE)
    command, _, rest = after.partition("\n\n")
    return before + marker + command, rest


def write_report(folder: Path) -> Path:
    record = Record.read(folder)
    whole = _Section("run", folder, record, is_child=False)
    children = [_child(folder, name) for name in record.children]
    papers = papers_among(section.record.papers for section in (whole, *children))
    pending = []
    if record.kind == "reproduction":
        if record.status == "RUNNING":
            pending = [child.name for child in children if child.record.status == "RUNNING"]
            children = [child for child in children if child.name not in pending]
        claims = _claims(folder, children)
        homes = {child.name: child for child in children}
        chapters = _chapters(children, claims, papers)
    else:
        claims = _claims(folder, [])
        homes = {record.name: whole}
        chapters = []
    gallery = gallery_of(folder, record)
    opening, closing = _around_gallery(record.summary) if gallery else (record.summary, "")
    template = templates().get_template("report.html.jinja")
    page = template.render(
        run=record,
        whole=whole,
        children=children,
        pending=pending,
        chapters=chapters,
        homes=homes,
        papers=papers,
        claims=claims.to_dict("records"),
        counts=counts(claims) if len(claims) else None,
        findings=by_paper(judged_findings(claims, papers)) if record.kind == "reproduction" else {},
        finding_meanings=FINDING_VERDICTS,
        headline=headline,
        is_open=is_open,
        standing=standing,
        alike=alike,
        joint_statement=joint_statement,
        answer=ANSWER,
        gallery=gallery,
        opening=opening,
        closing=closing,
        meanings=VERDICTS,
        kinds=KINDS,
        glossary=Glossary(),
    )
    with atomic_write(folder / "report.html") as scratch:
        scratch.write_text(page, encoding="utf-8")
    return folder / "report.html"


def latest_run(outputs: Path) -> Path:
    """The latest reproduction, or else the latest run."""
    folders = sorted(path.parent for path in (outputs / "runs").glob(f"*/{RECORD}"))
    if not folders:
        raise InputError(f"{outputs} holds no runs yet; run bayes-ood reproduce first, or name a run's folder")
    reproductions = [folder for folder in folders if folder.name.endswith("_reproduce")]
    return (reproductions or folders)[-1]
