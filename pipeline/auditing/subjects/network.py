"""The audit of pictures or texts through an encoder, or of the inputs of a user's own network."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pipeline.analysis.quantities import AUROC, FALSE_ALARM_RATE, FLAGGED
from pipeline.auditing.bench import Bench
from pipeline.auditing.comparison import Outcome
from pipeline.auditing.entries import BASELINE, HALVES, LAYER, VIEWS, Entry
from pipeline.auditing.network_data import NetworkData
from pipeline.auditing.options import Host
from pipeline.auditing.report.figures import auroc_by_layer
from pipeline.auditing.report.findings import Findings
from pipeline.auditing.report.near_duplicates import near_duplicates
from pipeline.auditing.report.unusual_inputs import unusual_inputs
from pipeline.auditing.splits import PARTS, Shifted
from pipeline.auditing.subjects.subject import Subject
from pipeline.core.types import Metric
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.network_examples import (
    ForEachInput,
    grouping_of,
    read_items,
    read_training_items,
    sampled,
)
from pipeline.detection.reading import Reading
from pipeline.detection.representations.already_read import AlreadyRead
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.scorers.network_views import PATCHES, WHOLE, NetworkViews
from pipeline.detection.scorers.scorer import POSTERIORS, Needs, network_scorers
from pipeline.encoders.hub import EncoderLocation
from pipeline.inputs.tables.schema import Schema
from pipeline.inputs.user_data import UserData
from pipeline.networks.tasks import CLASSIFICATION
from pipeline.support.errors import InputError
from pipeline.support.text import as_label, find_names, listed

# Each is encoded once for each shift, in the selection and again in the report.
_MOST_SHIFTED = 100
_HEADLINE = (AUROC, FLAGGED, FALSE_ALARM_RATE)
_NO_CLASS = "(no class)"


@contextmanager
def _noting_warnings(host: Host) -> Iterator[None]:
    """What a reading says of damaged inputs belongs in the report."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for warning in caught:
        if warning.category is UserWarning:
            host.note(f"{warning.message}.")


class NetworkSubject(Subject):
    """All inputs are read once, and the audit's inputs are their rows in that reading."""

    fold_rows = 2000
    given: NetworkData

    def __init__(self, given: NetworkData, host: Host) -> None:
        self.given = given
        self._host = host
        self.can_be_served = isinstance(given.network, EncoderLocation)
        if not (given.ood or given.held_out):
            self.keeps_default = "only real OOD examples may choose another"

    @cached_property
    def _encoder(self) -> Pretrained:
        given = self.given
        pretrained = Pretrained.named(given.network, given.kind, given.layers, given.column, given.task)
        pretrained.tapped.network.to(self._host.device)
        return pretrained.with_patches().cached_in(self._host.cache.folder)

    def _ordinary(self) -> tuple[AlreadyRead, ForEachInput]:
        """Each has a class, which may be the empty text."""
        given = self.given
        about = ForEachInput(given.classes, given.groups, given.time)
        if self.can_be_served:
            return read_training_items(self._encoder, given.inputs, given.max_inputs, about)
        network, sample = sampled(given.network, given.inputs, given.layers, given.task, given.max_inputs, 0)
        about = about.at(sample.places.numpy(), sample.total)
        if about.classes is None:
            has_classes = sample.y is not None and sample.y.ndim == 1 and not sample.y.is_floating_point()
            about = replace(about, classes=np.asarray(sample.y) if has_classes else [""] * len(sample.places))
        return AlreadyRead.of(network, sample.reading, sample.places), about

    def _added(self, known: Any, inputs: Any) -> np.ndarray:
        if self.can_be_served:
            return known.add(read_items(known.network, inputs, self.given.max_inputs))
        sample = known.network.sample(known.network.tapped.batches(inputs), self.given.max_inputs, 0)
        return known.add(AlreadyRead.of(known.network, sample.reading, sample.places))

    def _held_out(self, labels: pd.Series) -> dict[str, np.ndarray]:
        classes = sorted(set(labels) - {""})
        sets = {}
        for name, place in zip(self.given.held_out, find_names(self.given.held_out, classes), strict=True):
            if place is None:
                raise InputError(f"dataset.held_out: there is no class {name!r}, only {listed(classes) or 'none'}")
            sets[f"class {classes[place]}"] = np.flatnonzero(labels == classes[place])
        return sets

    @cached_property
    def data(self) -> UserData:
        with _noting_warnings(self._host):
            known, about = self._ordinary()
            labels = pd.Series(list(map(as_label, about.classes)), dtype=object)
            ood = self._held_out(labels)
            rows = np.setdiff1d(np.arange(len(labels)), np.concatenate([np.empty(0, int), *ood.values()]))
            ood |= {name: self._added(known, inputs) for name, inputs in self.given.ood.items()}
        y = labels.iloc[rows].replace("", _NO_CLASS)
        count = y.nunique()
        are_too_many = count > max(2, len(y) / 2)
        if are_too_many:
            self._host.note(f"The {count:,} classes of {len(y):,} inputs are too many to be classes, and are not used.")
        classes = None if count < 2 or are_too_many else y
        self._about = replace(about.at(rows, len(labels)), classes=None if classes is None else classes.to_numpy())
        needs_shifts = not ood and bool(known.items)
        return UserData(rows, classes, Schema([]), ood, needs_shifts, CLASSIFICATION, representation=known)

    def _reading(self, inputs: Any, seed: int) -> Reading:
        return self.representation.read(inputs)

    def grouping(self, seed: int) -> Grouping | None:
        return grouping_of(self.representation, self.data.x, self._about, seed)

    def grouping_shown_by(self, bench: Bench) -> None:
        """`grouping` has looked already."""

    @property
    def default(self) -> str:
        return VIEWS

    def _scorers_for_networks(self) -> dict[str, Entry]:
        """Those that need no posterior, and for which there are the logits or the classes."""
        unavailable = list(POSTERIORS)
        if self.representation.reading.logits is None:
            unavailable.append(Needs.LOGITS)
        scorers = {name: make() for name, make in network_scorers().items()}
        if self.data.y is None:
            del scorers["relative_mahalanobis"]
        if self.representation.reading.patches is None:
            del scorers[WHOLE], scorers[PATCHES]
        usable = {name: scorer for name, scorer in scorers.items() if scorer.needs not in unavailable}
        return {name: Entry(name, name if name in HALVES else BASELINE, scorer) for name, scorer in usable.items()}

    def entries(self, configured: dict[str, Entry]) -> dict[str, Entry]:
        """The priors and the configured scorers get the last features. A network's own scorers and layers join them."""
        views = NetworkViews()
        entries = {name: replace(entry, predicting=None) for name, entry in configured.items()}
        entries[VIEWS] = Entry(VIEWS, VIEWS, views)
        for name, entry in self._scorers_for_networks().items():
            entries.setdefault(name, entry)
        for block in range(len(self.representation.network.taps)):
            name = f"layer_{block + 1}"
            entries[name] = Entry(name, LAYER, views.on_block(block))
        return entries

    def shifted(self, rows: dict[str, np.ndarray], random: np.random.Generator) -> Shifted:
        known = self.representation
        made = {}
        for part in PARTS:
            sets = defaultdict(list)
            for row in self.data.x[rows[part][:_MOST_SHIFTED]]:
                for name, item in known.items[row].shifts().items():
                    sets[name].append(item)
            # A shifted text may pass the limit on length.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                made[part] = {name: self._added(known, items) for name, items in sets.items()}
        return Shifted.of_parts(made, self._encoder.kind.shift_words)

    def logged(self, outcome: Outcome) -> list[Metric]:
        """MLflow gets the headline numbers of the saved detector. Its pages stall on those of all methods."""
        rows = []
        for trial in outcome.trials:
            is_saved = trial is outcome.choice.trial
            rows += [replace(row, is_detail=not (is_saved and row.measures(*_HEADLINE))) for row in trial.metrics]
        return rows

    def kept(self, outcome: Outcome, seed: int) -> Detector:
        """Whichever scorer flags, a detector of pictures gives maps."""
        detector, entry = outcome.detector, outcome.entry
        if self.representation.reading.patches is not None and not detector.scorer.has_patches:
            detector = replace(detector, locator=outcome.bench.fitted(network_scorers()[PATCHES]()))
        options = {"scorer": VIEWS if entry.name == VIEWS else entry.scorer, "layers": self.given.layers, "seed": seed}
        network = detector.representation.network  # type: ignore[attr-defined]
        return replace(detector, representation=network, options=options | {"task": self.given.task})

    def findings(self, outcome: Outcome) -> Findings:
        known = self.representation
        examples = outcome.bench.examples
        findings = Findings()
        if self.can_be_served:
            name, revision = self.given.network
            findings.notes.append(f"The encoder is {name}, at revision {revision}.")
        elif outcome.bench.splits.folds:
            findings.warnings.append(
                "The held-out classes are OOD to the detector alone. If the network was trained on them, real OOD "
                "inputs may behave otherwise: pass some as ood."
            )
        findings.notes.append(f"The layers are, in order: {'; '.join(map(str, known.network.taps))}.")
        findings.add(unusual_inputs(outcome, list(self.data.ood)))
        findings.add(near_duplicates(examples.grouping, known.names_at(examples.x), known.items_at(examples.x)))
        findings.figures["layers"] = auroc_by_layer(outcome.trials)
        return findings
