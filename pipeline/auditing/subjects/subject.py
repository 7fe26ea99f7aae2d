"""The subject of an audit: the data, and all that depends on their kind."""

from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.auditing.bench import Bench
from pipeline.auditing.comparison import Outcome
from pipeline.auditing.entries import LOCAL, Entry
from pipeline.auditing.readings import FOLD_ROWS
from pipeline.auditing.report.findings import Findings
from pipeline.auditing.report.near_duplicates import near_duplicates
from pipeline.auditing.splits import Shifted
from pipeline.core.types import Metric
from pipeline.detection.calibration.grouping import Grouping
from pipeline.detection.dependence.among_inputs import dependence_among
from pipeline.detection.dependence.near_duplicates import near_duplicate_sets
from pipeline.detection.detector import Detector
from pipeline.detection.reading import Reading
from pipeline.detection.representations.representation import TrainingFacts
from pipeline.inputs.user_data import UserData


class Subject:
    """Inputs that a `Representation` of the user's own reads. Tables and networks add to this."""

    has_reverse_test = False
    can_be_served = False
    fold_rows = FOLD_ROWS
    # Why the audit may not replace the default, if so.
    keeps_default = ""

    def __init__(self, given: Any) -> None:
        self.given = given

    @property
    def data(self) -> UserData:
        return self.given

    @property
    def representation(self) -> Any:
        return self.data.representation

    def grouping(self, seed: int) -> Grouping | None:
        """How the ordinary inputs belong together, as far as that is known before they are split."""
        data = self.data
        return None if data.groups is None and data.time is None else Grouping.of(data.groups, data.time)

    def grouping_shown_by(self, bench: Bench) -> Grouping | None:
        """What the features of a first split show. Reading may be slow, so independent inputs are read only once."""
        examples = bench.examples
        if examples.declared:
            return None
        copies = examples.grouping.labels
        rows, features = bench.ordinary_features()
        places = np.empty(copies.max() + 1, int)
        places[copies[rows]] = np.arange(len(rows))
        return dependence_among(Reading(features[places[copies]]), copies, np.arange(len(copies)), None, examples.seed)

    def _reading(self, inputs: Any, seed: int) -> Reading:
        return self.representation.fit(inputs, seed, TrainingFacts(np.arange(len(inputs))))[1]

    def sets_among(self, inputs: Any, seed: int) -> np.ndarray | None:
        """A label for each of some OOD `inputs`, which its near-duplicates share."""
        return near_duplicate_sets(self._reading(inputs, seed).views(), self.representation.copy_groups(inputs), seed)

    @property
    def default(self) -> str:
        return LOCAL

    def entries(self, configured: dict[str, Entry]) -> dict[str, Entry]:
        return configured

    def shifted(self, rows: dict[str, np.ndarray], random: np.random.Generator) -> Shifted:
        """OOD sets that are made from the held-out `rows`."""
        return Shifted({}, {})

    def logged(self, outcome: Outcome) -> list[Metric]:
        """The numbers of all methods. Those that are details stay out of MLflow."""
        return [row for trial in outcome.trials for row in trial.metrics]

    def kept(self, outcome: Outcome, seed: int) -> Detector:
        """The chosen detector as it is saved."""
        return replace(outcome.detector, options={"seed": seed, "calibration_share": 0.25})

    def findings(self, outcome: Outcome) -> Findings:
        findings = Findings()
        findings.add(near_duplicates(outcome.bench.examples.grouping, range(len(self.data.x))))
        return findings
