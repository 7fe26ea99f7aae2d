"""One static HTML page for a run, built from its folder alone."""

import base64
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.errors import InputError
from pipeline.files import atomic_write
from pipeline.run.results.claims import VERDICTS
from pipeline.run.results.folder import RECORD, Record, read_frame


@dataclass(frozen=True)
class _Section:
    name: str
    folder: Path
    record: Record

    def image(self, figure: str) -> str:
        """The picture as a data address, so that the page can travel alone. Empty if its file is gone."""
        path = self.folder / "figures" / f"{figure}.png"
        return f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}" if path.is_file() else ""


def _child(folder: Path, name: str) -> _Section:
    try:
        record = Record.read(folder / name)
    except InputError as error:
        cause = str(error) if (folder / name / RECORD).exists() else "not started, or its folder is gone"
        record = Record(name, name, "", error=cause)
    return _Section(name, folder / name, record)


def write_report(folder: Path) -> Path:
    own = _Section("run", folder, Record.read(folder))
    children = [_child(folder, name) for name in own.record.children]
    is_reproduction = own.record.kind == "reproduction"
    # The children's own files are the source: they are there even if the parent was killed.
    claims = [
        claim
        for child in children * is_reproduction
        for claim in read_frame(child.folder / "claims.csv").to_dict("records")
    ]
    covered = {claim["experiment"] for claim in claims}
    claims += [
        claim for claim in read_frame(folder / "claims.csv").to_dict("records") if claim["experiment"] not in covered
    ]
    templates = Environment(
        loader=PackageLoader("pipeline.run.results", "."), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("report.html.jinja").render(
        run=own.record,
        verdicts={verdict: [claim for claim in claims if claim["verdict"] == verdict] for verdict in VERDICTS},
        claims=claims,
        children=children,
        sections=children if is_reproduction else [own],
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
