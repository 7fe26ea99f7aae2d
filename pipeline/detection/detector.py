"""A fitted detector: typed rows in; prediction, score, conformal p-value and flag out."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.core.naming import class_named
from pipeline.core.storage import Tensors, prefixed, save_tensors, section
from pipeline.core.tensors import normal, random_rows, seeded
from pipeline.datasets.schema import Schema
from pipeline.detection.calibration import Calibration, Evidence
from pipeline.detection.copies import copy_groups, first_rows
from pipeline.detection.encoding import Encoder
from pipeline.detection.guards import Alarms, alarms, least_length
from pipeline.detection.scorers.scorer import Call, Scorer, directly
from pipeline.detection.targets import TargetCoding
from pipeline.support.errors import InputError
from pipeline.support.memory import require_memory

KIND, FORMAT_VERSION = "detector", 2
FILE_NAME = "detector.safetensors"
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 8192, 2**21
_ROWS_FOR_PENALTY = 128
_REFERENCE_ROWS = 2000
_CALIBRATION_PARTS = ("scores", "own", "strengths")


def _penalty(scorer: Scorer, features: Tensor) -> float:
    """The span of the scores of some training rows, and of the same rows moved far in random directions."""
    lengths = (features - features.median(0).values).norm(dim=1)
    distance = max(6 * float(lengths.median()), 2 * float(lengths.quantile(0.99))) or 1.0
    near = features[:_ROWS_FOR_PENALTY]
    far = near + distance * torch.nn.functional.normalize(normal(seeded(0), *near.shape))
    scores = scorer.score(torch.cat([near, far]))
    return float(scores.max() - scores.min()) or 1.0


@dataclass(frozen=True)
class Detector:
    """Its rows are frames that a source has read by `schema`.

    `reference` holds the cells of some training rows, for reasons and for drift. Shorter rows than `least_length`
    have collapsed.
    """

    schema: Schema
    encoder: Encoder
    coding: TargetCoding
    scorer: Scorer
    reference: np.ndarray
    least_length: float
    calibration: Calibration
    false_alarm_rate: float = 0.05

    @classmethod
    def fit(
        cls,
        scorer: Scorer,
        schema: Schema,
        x: pd.DataFrame,
        y: pd.Series | None,
        *,
        task: str,
        scaling: str,
        seed: int,
        call: Call = directly,
    ) -> "Detector":
        """Not yet calibrated. `call` may put the costly part through a cache."""
        encoder, coding = Encoder.fit(x, scaling), TargetCoding.fit(y, task)
        size = 40 * len(x) * (encoder.width + len(coding.classes))
        require_memory(size, f"fitting {len(x):,} rows of {encoder.width:,} features", "Use fewer rows or columns.")
        cells, firsts = encoder.cells(x), first_rows(copy_groups(x))
        scorer = scorer.fit(encoder.features(cells), coding.encode(y), seed, call)
        reference = cells[firsts[random_rows(len(firsts), _REFERENCE_ROWS, seed).numpy()]]
        empty = Calibration.stored(np.empty(0))
        return cls(schema, encoder, coding, scorer, reference, least_length(encoder, reference), empty)

    def _look(self, cells: np.ndarray) -> tuple[Tensor | None, Evidence]:
        outputs, own = self.scorer.outputs(self.encoder.features(cells))
        return outputs, Evidence(own.numpy(), *alarms(self.encoder, self.least_length, cells))

    def outputs(self, x: pd.DataFrame) -> tuple[np.ndarray, Evidence]:
        """Predictions, and the evidence against each row."""
        if x.empty:
            return np.empty(0), Evidence(np.empty(0), *Alarms.none(0))
        size = min(_ROWS_AT_ONCE, max(256, _CELLS_AT_ONCE // self.encoder.width))
        parts = [self._look(self.encoder.cells(x.iloc[start : start + size])) for start in range(0, len(x), size)]
        predictions = [self.coding.decode(outputs, len(found.own)) for outputs, found in parts]
        return np.concatenate(predictions), Evidence.join(found for _, found in parts)

    def evidence(self, x: pd.DataFrame) -> Evidence:
        return self.outputs(x)[1]

    def calibrated(self, evidence: Evidence, false_alarm_rate: float) -> "Detector":
        """On the evidence of rows that its training never saw."""
        penalty = _penalty(self.scorer, self.encoder.features(self.reference))
        return replace(self, calibration=Calibration.of(evidence, penalty), false_alarm_rate=false_alarm_rate)

    def assess(self, x: pd.DataFrame, false_alarm_rate: float) -> pd.DataFrame:
        predictions, evidence = self.outputs(x)
        return self.calibration.assessed(predictions, self.calibration.scores_of(evidence), false_alarm_rate, x.index)

    def _stored(self) -> tuple[Tensors, dict[str, Any], int]:
        if not self.scorer.can_be_saved:
            raise InputError("a scikit-learn scorer cannot be saved: that would take pickle")
        header = {name: asdict(getattr(self, name)) for name in ("schema", "encoder", "coding")}
        header |= {"scorer": self.scorer.stable_name, "settings": self.scorer.settings()}  # type: ignore[dict-item]
        numbers = {"penalty": self.calibration.penalty, "least_length": self.least_length}
        arrays = {name: getattr(self.calibration, name) for name in _CALIBRATION_PARTS} | {"reference": self.reference}
        tensors = prefixed("scorer", self.scorer.state) | {name: torch.tensor(array) for name, array in arrays.items()}
        return tensors, header | numbers, FORMAT_VERSION

    def save(self, path: str | Path) -> None:
        tensors, header, version = self._stored()
        file = Path(path) / FILE_NAME if Path(path).is_dir() else path
        save_tensors(file, KIND, tensors, header | {"false_alarm_rate": self.false_alarm_rate}, version)

    @classmethod
    def from_stored(cls, tensors: Tensors, header: dict[str, Any], own_model: Any) -> "Detector":
        scorer = class_named(header["scorer"], Scorer).rebuilt(header["settings"], own_model)
        scores, own, strengths = (tensors[name].numpy() for name in _CALIBRATION_PARTS)
        return cls(
            Schema(**header["schema"]),
            Encoder.from_state(header["encoder"]),
            TargetCoding(**header["coding"]),
            scorer.with_state(section("scorer", tensors)),
            tensors["reference"].numpy(),
            header["least_length"],
            Calibration(scores, own, strengths, header["penalty"]),
            header["false_alarm_rate"],
        )
