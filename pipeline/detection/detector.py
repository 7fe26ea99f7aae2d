"""A fitted detector: typed rows in; prediction, score, conformal p-value and flag out."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.datasets.schema import Schema
from pipeline.detection.calibration import Calibration
from pipeline.detection.encoding import Encoder
from pipeline.detection.scorers.scorer import Call, Scorer, directly
from pipeline.detection.targets import TargetCoding
from pipeline.errors import InputError
from pipeline.memory import require_memory
from pipeline.naming import class_named
from pipeline.storage import Tensors, prefixed, save_tensors, section
from pipeline.tensors import normal, random_rows, seeded

KIND, FORMAT_VERSION = "detector", 2
FILE_NAME = "detector.safetensors"
COLUMNS = ["prediction", "score", "p_value", "flag"]
_ROWS_AT_ONCE = 8192
_ROWS_FOR_PENALTY = 256


def _penalty(scorer: Scorer, features: Tensor, distance: float) -> float:
    """The span of the scores of some training rows, and of the same rows moved this far in random directions."""
    near = features[random_rows(len(features), _ROWS_FOR_PENALTY, 0)]
    far = near + distance * torch.nn.functional.normalize(normal(seeded(0), *near.shape))
    scores = scorer.score(torch.cat([near, far]))
    return float(scores.max() - scores.min()) or 1.0


@dataclass(frozen=True)
class Detector:
    """Its rows are frames that a source has read by `schema`.

    A row with n unfamiliar cells scores `penalty` · √n more. The scorer sees nothing of that.
    """

    schema: Schema
    encoder: Encoder
    coding: TargetCoding
    scorer: Scorer
    penalty: float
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
        size = 24 * len(x) * (encoder.width + len(coding.classes))
        require_memory(size, f"fitting {len(x):,} rows of {encoder.width:,} features", "Use fewer rows or columns.")
        features = encoder.encode(x)[0]
        scorer = scorer.fit(features, coding.encode(y), seed, call)
        return cls(
            schema, encoder, coding, scorer, _penalty(scorer, features, encoder.distance), Calibration(np.empty(0))
        )

    def _outputs_of_chunk(self, features: Tensor, unfamiliar: Tensor) -> tuple[Tensor | None, Tensor]:
        outputs, scores = self.scorer.outputs(features)
        return outputs, scores + self.penalty * unfamiliar.sqrt()

    def _outputs(self, x: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        predictions, scores = [], []
        for start in range(0, len(x), _ROWS_AT_ONCE):
            outputs, score = self._outputs_of_chunk(*self.encoder.encode(x.iloc[start : start + _ROWS_AT_ONCE]))
            predictions.append(self.coding.decode(outputs, len(score)))
            scores.append(score.numpy())
        return np.concatenate(predictions or [np.empty(0)]), np.concatenate(scores or [np.empty(0)])

    def scores(self, x: pd.DataFrame) -> np.ndarray:
        return self._outputs(x)[1]

    def calibrated(self, x: pd.DataFrame, false_alarm_rate: float) -> "Detector":
        return replace(self, calibration=Calibration.of(self.scores(x)), false_alarm_rate=false_alarm_rate)

    def assess(self, x: pd.DataFrame, false_alarm_rate: float) -> pd.DataFrame:
        threshold, (predictions, scores) = self.calibration.threshold(false_alarm_rate), self._outputs(x)
        values = predictions, scores, self.calibration.p_values(scores), scores > threshold
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)), index=x.index)

    def _stored(self) -> tuple[Tensors, dict[str, Any], int]:
        if not self.scorer.can_be_saved:
            raise InputError("a scikit-learn scorer cannot be saved: that would take pickle")
        header = {name: asdict(getattr(self, name)) for name in ("schema", "encoder", "coding")}
        scorer = {"scorer": self.scorer.stable_name, "settings": self.scorer.settings(), "penalty": self.penalty}
        tensors = prefixed("scorer", self.scorer.state) | {"calibration": torch.from_numpy(self.calibration.scores)}
        return tensors, header | scorer, FORMAT_VERSION

    def save(self, path: str | Path) -> None:
        tensors, header, version = self._stored()
        file = Path(path) / FILE_NAME if Path(path).is_dir() else path
        save_tensors(file, KIND, tensors, header | {"false_alarm_rate": self.false_alarm_rate}, version)

    @classmethod
    def from_stored(cls, tensors: Tensors, header: dict[str, Any], own_model: Any) -> "Detector":
        scorer = class_named(header["scorer"], Scorer).rebuilt(header["settings"], own_model)
        return cls(
            Schema(**header["schema"]),
            Encoder.from_state(header["encoder"]),
            TargetCoding(**header["coding"]),
            scorer.with_state(section("scorer", tensors)),
            header["penalty"],
            Calibration(tensors["calibration"].numpy()),
            header["false_alarm_rate"],
        )
