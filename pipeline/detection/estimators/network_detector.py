"""A trained classifier as a calibrated detector."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from sklearn.exceptions import NotFittedError
from torch import Tensor, nn

from pipeline.analysis.drift import Drift
from pipeline.detection.fitting import Training
from pipeline.detection.representations.network import Activations
from pipeline.detection.scorers.on_blocks import MOST_ROWS
from pipeline.detection.scorers.scikit import as_scorer
from pipeline.detection.scorers.scorer import Scorer, network_scorers
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import rgpr
from pipeline.inference.trained.taps import TappedNetwork
from pipeline.support.errors import InputError, require_choice, require_count, require_fraction, warn_of_no_effect

_POSTERIORS = ("laplace", "rgpr")
_OPTIONS = ("scorer", "layers", "false_alarm_rate", "max_rows", "seed")


class NetworkDetector:
    """Flags the inputs on which a trained classifier should not be trusted, at a chosen false-alarm rate.

    Inputs may be a tensor of shape (inputs, …), a tuple or a dict of tensors, or a DataLoader of those.

    Parameters
    ----------
    network : torch.nn.Module
        It must end in a linear layer. It is referred to, and left as it is.
    scorer : str, Scorer or scikit-learn outlier detector
        The default is a local GP on the blocks' activations, joined with the logits. The other names are rgpr,
        laplace, energy, confidence, knn, block_knn, mahalanobis and normalised_mahalanobis.
    layers : "auto" or list of str
        The modules whose outputs are read. By default, scorers of blocks read each block, and others the head's input.
    false_alarm_rate : float
        The share of ordinary inputs that may be flagged.
    max_rows : int
        At most this many training inputs are kept, as features.
    seed : int
        For the choice of those inputs.

    Examples
    --------
    >>> network = torch.nn.Sequential(torch.nn.Linear(2, 50), torch.nn.ReLU(), torch.nn.Linear(50, 2))
    >>> data = bo.two_rings(train_size=200)
    >>> detector = bo.NetworkDetector(network).fit(data.x_train, calibration=data.x_test)
    >>> bool(detector.assess(10 * data.x_test)["flag"].all())
    True
    """

    def __init__(
        self,
        network: nn.Module,
        scorer: Any = "feature_gp",
        *,
        layers: str | Sequence[str] = "auto",
        false_alarm_rate: float = 0.05,
        max_rows: int = MOST_ROWS,
        seed: int = 0,
    ) -> None:
        require_fraction("false_alarm_rate", false_alarm_rate)
        require_count("max_rows", max_rows, 2)
        require_count("seed", seed, 0)
        self.network, self.scorer, self.layers = network, scorer, layers
        self.false_alarm_rate, self.max_rows, self.seed = false_alarm_rate, max_rows, seed
        self._detector: Any = None
        self._scorer()

    def _scorer(self) -> Scorer:
        if not isinstance(self.scorer, str):
            return as_scorer(self.scorer)
        require_choice("scorer", self.scorer, network_scorers())
        return network_scorers()[self.scorer]()

    def _posterior(self, name: str, train: Any, validation: Any) -> Any:
        if any(isinstance(data, Iterator) for data in (train, validation)):
            raise InputError(f"{name} reads its data more than once; pass a DataLoader or a list, not a generator")
        laplace = last_layer_laplace(self.network, train, validation=validation)
        return laplace if name == "laplace" else rgpr(laplace, train, validation=validation, layers=self.layers)

    def fit(self, train: Any, calibration: Any = None, *, validation: Any = None) -> "NetworkDetector":
        """Learn from the inputs `train`, and set the threshold on ordinary ones for `calibration`. Returns itself.

        The network must not have been trained on those. Other, labelled `validation` data tune rgpr and laplace.
        """
        if calibration is None:
            raise InputError("pass calibration=…: ordinary inputs that neither trained nor tuned the network")
        if calibration is train or calibration is validation:
            warnings.warn("the calibration data also train or tune, so expect more false alarms", stacklevel=2)
        scorer, is_named, seed = self._scorer(), self.layers != "auto", int(self.seed)
        is_idle = {
            "layers": is_named and scorer.needs in ("logits", "laplace"),
            "validation": validation is not None and scorer.needs not in _POSTERIORS,
        }
        warn_of_no_effect(filter(is_idle.get, is_idle), f"with the scorer {scorer.label or type(scorer).__name__}", 2)
        posterior = self._posterior(scorer.needs, train, validation) if scorer.needs in _POSTERIORS else None
        tapped, example, stream = TappedNetwork.with_batches(self.network, train)
        layers = self.layers if scorer.needs == "blocks" or (is_named and scorer.needs == "features") else []
        unfitted = Activations.of(tapped, layers, example, posterior)
        activations, reading = unfitted.fit_sample(stream, self.max_rows, seed)
        # The network's own classes group the rows, so training data need no labels.
        detector = Training(activations, reading, reading.logits.argmax(1), seed).detector(scorer)  # type: ignore[union-attr]
        detector = detector.calibrated(activations.readings(calibration), self.false_alarm_rate)
        self._detector = replace(detector, options={name: getattr(self, name) for name in _OPTIONS})
        if shortage := detector.calibration.shortage(self.false_alarm_rate):
            warnings.warn(shortage, stacklevel=2)
        return self

    def _fitted(self) -> Any:
        if self._detector is None:
            raise NotFittedError("this NetworkDetector is not fitted yet; call fit first")
        return replace(self._detector, false_alarm_rate=self.false_alarm_rate)

    @property
    def layers_(self) -> list[str]:
        """Where it reads the network."""
        activations = self._fitted().representation
        return getattr(activations.posterior, "layers", list(map(str, activations.taps)))

    def features(self, x: Any) -> Tensor:
        """What a `Scorer` gets for `x`, of shape (inputs, features): the named layers, or else the head's input."""
        return torch.cat([reading.features for reading in self._fitted().representation.readings(x)])

    def assess(self, x: Any, *, false_discovery_rate: float | None = None) -> pd.DataFrame:
        """The predicted class, score, p_value and flag of each input of `x`. The score rises with outlyingness.

        With a `false_discovery_rate`, at most that share of the flagged inputs is ordinary, on average.
        """
        detector = self._fitted()
        assessed = detector.assess(x).reset_index(drop=True)
        if false_discovery_rate is None:
            return assessed
        level = detector.for_discoveries(assessed, false_discovery_rate).false_alarm_rate
        return assessed.assign(flag=assessed["p_value"] <= level)

    def explain(self, x: Any) -> pd.Series:
        """For each flagged input of `x`, the nearest training inputs, by their place in the order that `fit` read."""
        return self._fitted().explain(x).reset_index(drop=True)

    def drift(self, x: Any) -> Drift:
        """Test whether the batch `x` is like the calibration inputs: `p_value`, and `columns` for each feature."""
        return self._fitted().drift(x)

    def save(self, path: str | Path) -> None:
        """Write one safetensors file to `path`, with the network's weights. `load_detector(path, network)` reads it."""
        self._fitted().save(path)


def estimator_around(detector: Any) -> NetworkDetector:
    options = detector.options | {"false_alarm_rate": detector.false_alarm_rate}
    estimator = NetworkDetector(detector.representation.tapped.network, **options)
    estimator._detector = detector
    return estimator
