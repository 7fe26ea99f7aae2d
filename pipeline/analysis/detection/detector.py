"""A fitted detector: rows in; prediction, score, conformal p-value and flag out."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.analysis.detection.encoding import Encoder
from pipeline.analysis.detection.model_names import model_from_spec, model_spec
from pipeline.analysis.detection.scorers import Predictor, Settings, build_predictor, fit_tensors
from pipeline.analysis.detection.targets import Targets
from pipeline.errors import InputError, require_fraction
from pipeline.memory import require_memory
from pipeline.storage import Tensors, from_json_tensor, load_tensors, prefixed, save_tensors, section

KIND = "detector"
FILE_NAME = "detector.safetensors"
COLUMNS = ["prediction", "score", "p_value", "flag"]
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Method:
    """A baseline's name, or a model. Without `inference`, a model stands for its GP."""

    model: Any
    inference: Callable[..., Any] | None
    settings: Settings
    scaling: str = "column"


def rows_to_flag(false_alarm_rate: float) -> int:
    """The fewest calibration rows with which a p-value can reach this rate."""
    require_fraction("false_alarm_rate", false_alarm_rate)
    return math.ceil(1 / false_alarm_rate - 1 - 1e-9)


@dataclass(frozen=True)
class Detector:
    """p = (1 + calibration scores at least as high) / (1 + calibration rows).

    A row that is exchangeable with the calibration rows has P(p ≤ rate) ≤ rate, whatever the model.
    """

    method: Method
    encoder: Encoder
    targets: Targets
    tensors: Tensors
    predict: Predictor
    calibration: np.ndarray
    false_alarm_rate: float = 0.05

    @classmethod
    def fit(
        cls,
        method: Method,
        x: pd.DataFrame,
        y: pd.Series | None,
        task: str,
        seed: int,
        call: Callable[..., Tensors] = lambda function, *arguments: function(*arguments),
    ) -> "Detector":
        """Not yet calibrated. `call` may put the costly part through a cache."""
        encoder, targets = Encoder.fit(x, method.scaling), Targets.fit(y, task)
        size = 24 * len(x) * (encoder.width + len(targets.classes))
        require_memory(size, f"fitting {len(x):,} rows of {encoder.width:,} features", "Use fewer rows or columns.")
        problem = encoder.encode(x), targets.encode(y, len(x)), targets.task
        tensors = call(fit_tensors, method.model, method.inference, *problem, method.settings, seed)
        return cls(method, encoder, targets, tensors, build_predictor(method.model, tensors), np.empty(0))

    @property
    def about(self) -> dict[str, Any]:
        return from_json_tensor(self.tensors["about"])

    def scores(self, x: pd.DataFrame) -> np.ndarray:
        return self._outputs(x)[1]

    def _outputs(self, x: pd.DataFrame) -> tuple[Tensor, np.ndarray]:
        means, scores = [torch.empty(0, 1)], [torch.empty(0, dtype=torch.float64)]
        for start in range(0, len(x), _ROWS_AT_ONCE):
            features = self.encoder.encode(x.iloc[start : start + _ROWS_AT_ONCE])
            found = self.predict(features)
            mean, unfamiliar = found.mean.reshape(len(features), -1).clone(), features[:, -1] > 0
            if unfamiliar.any():
                # An unfamiliar cell raises the score, but the row's other cells still give its prediction.
                features[:, -1] = 0
                mean[unfamiliar] = self.predict(features[unfamiliar]).mean.reshape(-1, mean.shape[1])
            means.append(mean)
            scores.append(found.score)
        return torch.cat(means[1:] or means), torch.cat(scores).numpy()

    def calibrated(self, x: pd.DataFrame, false_alarm_rate: float) -> "Detector":
        scores = np.sort(self.scores(x))
        # Rounding depends on the batch. The margin keeps a row from outscoring its own duplicate.
        scores += 1e-9 * (np.abs(scores) + np.median(np.abs(scores)))
        return replace(self, calibration=scores, false_alarm_rate=false_alarm_rate)

    def threshold(self, false_alarm_rate: float) -> float:
        """Scores above it are flagged. It is infinite if there are too few calibration rows for this rate."""
        require_fraction("false_alarm_rate", false_alarm_rate)
        allowed = min(math.floor(false_alarm_rate * (len(self.calibration) + 1) + 1e-9), len(self.calibration))
        return float(self.calibration[-allowed]) if allowed else math.inf

    def shortage(self, false_alarm_rate: float) -> str:
        """Why no row can be flagged at this rate, if so."""
        if len(self.calibration) >= (needed := rows_to_flag(false_alarm_rate)):
            return ""
        return (
            f"no row can be flagged at a false-alarm rate of {false_alarm_rate:g}: that takes {needed} calibration "
            f"rows, and there are {len(self.calibration)}. Raise the rate, or fit on more data."
        )

    def assess(self, x: pd.DataFrame, false_alarm_rate: float) -> pd.DataFrame:
        threshold, (outputs, scores), count = self.threshold(false_alarm_rate), self._outputs(x), len(self.calibration)
        p_values = (1 + count - np.searchsorted(self.calibration, scores)) / (1 + count)
        values = self.targets.decode(outputs), scores, p_values, scores > threshold
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)), index=x.index)

    def save(self, path: str | Path) -> None:
        header = {
            "model": model_spec(self.method.model),
            "settings": asdict(self.method.settings),
            "scaling": self.method.scaling,
            "encoder": asdict(self.encoder),
            "targets": asdict(self.targets),
            "false_alarm_rate": self.false_alarm_rate,
        }
        tensors = prefixed("fit", self.tensors) | {"calibration": torch.from_numpy(self.calibration)}
        save_tensors(Path(path) / FILE_NAME if Path(path).is_dir() else path, KIND, tensors, header)

    @classmethod
    def load(cls, path: str | Path, own_model: Any = None) -> "Detector":
        """`path` is the file, its folder, or the audit's run folder."""
        path = Path(path).expanduser()
        files = [file for file in (path, path / FILE_NAME, path / "detector" / FILE_NAME) if file.is_file()]
        if not files:
            raise InputError(f"{path} {'holds no saved detector' if path.exists() else 'does not exist'}")
        tensors, header = load_tensors(files[0], KIND)
        model, fit = model_from_spec(header["model"], own_model), section("fit", tensors)
        return cls(
            Method(model, None, Settings(**header["settings"]), header["scaling"]),
            Encoder.from_state(header["encoder"]),
            Targets(**header["targets"]),
            fit,
            build_predictor(model, fit),
            tensors["calibration"].numpy(),
            header["false_alarm_rate"],
        )

    def __getstate__(self) -> dict[str, Any]:
        # scikit-learn's tools copy estimators between processes, and a predictor is a closure.
        return {name: value for name, value in vars(self).items() if name != "predict"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, predict=build_predictor(state["method"].model, state["tensors"]))
