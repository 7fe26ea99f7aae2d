"""Write what the stages found, and tell where a number is shown."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.types import Picture, Quantity, StageResult
from pipeline.plots.grid import settle_layout
from pipeline.run.results.folder import FIGURE_FORMATS, LABELS, Record, result_names
from pipeline.run.results.table_files import Filled, fill, table_rows, write_table
from pipeline.stages.common.labels import Labels
from pipeline.stages.common.method_labels import usual_labels
from pipeline.support.text import file_name

# It remarks on the age of Matplotlib's fonts as it embeds them.
logging.getLogger("fontTools").setLevel(logging.ERROR)


def _save(picture: Picture, stem: Path) -> dict[str, list[float]]:
    """Returns the left, top, width and height of each of its `panels`, as shares of the figure."""
    figure = picture.figure
    settle_layout(figure)
    boxes = {}
    for ax in picture.panels:
        box = (ax.get_tightbbox() or ax.bbox).transformed(figure.transFigure.inverted())
        boxes[str(ax.get_label())] = [round(float(share), 4) for share in (box.x0, 1 - box.y1, box.width, box.height)]
    for suffix in FIGURE_FORMATS:
        figure.savefig(f"{stem}.{suffix}")
    return boxes


def _shared_words(labels: list[str]) -> str:
    """A model's label has its depth first and its settings after a comma, which differ from job to job."""
    backwards = [label.partition(",")[0].split()[::-1] for label in labels]
    shared = takewhile(lambda words: len(set(words)) == 1, zip(*backwards, strict=False))
    return " ".join(words[0] for words in reversed(list(shared)))


def labels_of_jobs(jobs: Iterable[Record]) -> Labels:
    """For a sweep. Models that would read alike go by their names."""
    labels = usual_labels()
    of_models = defaultdict(list)
    for job in jobs:
        quantities = [Quantity(**fields) for fields in job.quantities]
        labels = labels.updated({"ood_set": job.labels.get("ood_set", {})}, quantities)
        for name, label in job.labels.get("model", {}).items():
            of_models[name].append(label)
    words = {name: _shared_words(of_model) for name, of_model in of_models.items()}
    counts = Counter(words.values())
    return labels.updated({"model": {name: text for name, text in words.items() if text and counts[text] == 1}})


@dataclass(frozen=True)
class Outputs:
    """`key` says what the spread of some rows of the `metrics` is over."""

    result: StageResult
    metrics: pd.DataFrame
    labels: Labels
    key: Callable[[pd.DataFrame], str] = lambda rows: ""

    def _panels(self, row: dict[str, Any]) -> tuple[list[str], list[str]]:
        """Those that plot this row's number, and all of the same fit, each as figures/NAME#LETTER."""
        plots = []
        panels_of_the_fit = []
        for name, picture in self.result.figures.items():
            for ax, labels in picture.panels.items():
                if any(row[column] != value for column, value in labels.items()):
                    continue
                panel = f"figures/{file_name(name)}#{ax.get_label()}"
                panels_of_the_fit.append(panel)
                if "metric" in labels and row["setting"] == labels.get("setting", ""):
                    plots.append(panel)
        return plots, panels_of_the_fit

    def figure_of(self, row: dict[str, Any]) -> str:
        """The panel that comes nearest to this row, or else the first figure."""
        plots, panels_of_the_fit = self._panels(row)
        figures = [f"figures/{file_name(name)}" for name in self.result.figures]
        return next(iter([*plots, *panels_of_the_fit, *figures]), "")

    def shown_in(self, row: dict[str, Any]) -> str:
        """Where this row's number can be read: a panel that plots it, or else tables/NAME, or a panel of its fit."""
        plots, panels_of_the_fit = self._panels(row)
        frame = pd.DataFrame([row])
        tables = [
            f"tables/{file_name(name)}" for name, table in self.result.tables.items() if len(table_rows(table, frame))
        ]
        places = [*plots, *tables, *panels_of_the_fit]
        return places[0] if places else ""

    def _filled_tables(self, is_of_sample: bool) -> dict[str, Filled]:
        """By the names of their files. A table without rows is left out."""
        tables = {}
        for name, listing in self.result.listings.items():
            frame = listing.frame
            tables[file_name(name)] = Filled(frame, frame.astype(str), listing.caption, frame.shape[1])
        for name, table in self.result.tables.items():
            rows = table_rows(table, self.metrics)
            if rows.empty:
                continue
            filled = fill(table, rows, self.labels, self.key(rows))
            if is_of_sample:
                caveat = "Computed on the embedded sample: not comparable with published values."
                numbers = filled.numbers.assign(data="embedded sample")
                filled = replace(filled, numbers=numbers, caption=f"{filled.caption} {caveat}")
            tables[file_name(name)] = filled
        return tables

    def _record_labels(self, record: Record) -> None:
        """metrics.csv has the names alone."""
        record.quantities = [asdict(self.labels.quantity(name)) for name in self.metrics["metric"].unique()]
        for column in self.metrics.columns.intersection(LABELS).drop("metric"):
            words = {name: self.labels.of(column, name) for name in self.metrics[column].unique()}
            record.labels[column] = {name: label for name, label in words.items() if label != name}

    def write(self, folder: Path, record: Record) -> None:
        result = self.result
        self._record_labels(record)
        tables = self._filled_tables(record.embedded_sample)
        private = [file_name(name) for name, listing in result.listings.items() if listing.is_private]
        record.private = [*result.private, *result_names((), private)]
        for name, filled in tables.items():
            record.tables[name] = {"caption": filled.caption, "keys": filled.keys, "columns": list(filled.readable)}
            if name not in private:
                record.tables[name]["rows"] = filled.readable.to_numpy().tolist()
        figures = {file_name(name): picture for name, picture in result.figures.items()}
        arrays = {f"arrays/{file_name(name)}.npy": array for name, array in result.arrays.items()}
        record.figures |= {name: picture.caption for name, picture in figures.items()}
        # On record before they exist, so that none is taken for a user's own if this run is killed.
        record.files = [*result_names(figures, tables), *arrays, *result.files]
        record.write(folder)
        for name in record.files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, filled in tables.items():
            write_table(folder / "tables" / name, filled)
        for name, picture in figures.items():
            record.panels[name] = _save(picture, folder / "figures" / name)
        for name, array in arrays.items():
            np.save(folder / name, array.numpy())
        for name, write in result.files.items():
            write(folder / name)
