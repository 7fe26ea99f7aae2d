"""A trained classifier as a calibrated detector."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from sklearn.exceptions import NotFittedError
from torch import Tensor, nn

from pipeline.analysis.class_quality import doubt
from pipeline.core.storage import load_tensors, prefixed, save_tensors, section
from pipeline.core.tensors import seeded, uniform
from pipeline.detection.block_readings import BlockReader, joined
from pipeline.detection.calibration import Calibration
from pipeline.detection.scorers import on_blocks
from pipeline.detection.scorers.on_blocks import BlockScorer
from pipeline.inference.latent import as_logits, require_one_class
from pipeline.inference.network_inputs import Inputs
from pipeline.inference.posterior import State
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import posterior_around, rgpr
from pipeline.inference.trained.taps import Batches, Tap, TappedNetwork
from pipeline.support.errors import InputError, require_choice, require_count, require_fraction

KIND = "network detector"
_ON_BLOCKS: dict[str, type[BlockScorer]] = {
    "feature_gp": on_blocks.FeatureGP,
    "energy": on_blocks.Energy,
    "confidence": on_blocks.Confidence,
    "knn": on_blocks.LastNeighbours,
    "block_knn": on_blocks.BlockNeighbours,
    "mahalanobis": on_blocks.LastMahalanobis,
    "normalised_mahalanobis": on_blocks.NormalisedMahalanobis,
}
_POSTERIORS = ("laplace", "rgpr")
_OPTIONS = ("scorer", "layers", "false_alarm_rate", "max_rows", "seed")


class _Scoring(Protocol):
    @property
    def layers(self) -> list[str]: ...

    def batches(self, data: Any) -> Batches: ...

    def classes_and_scores(self, x: Inputs) -> tuple[Tensor, Tensor]: ...

    def state(self) -> State: ...


@dataclass(frozen=True)
class _ByBlocks:
    reader: BlockReader
    scorer: BlockScorer

    @property
    def layers(self) -> list[str]:
        return list(map(str, self.reader.taps))

    def batches(self, data: Any) -> Batches:
        return self.reader.tapped.batches(data)

    def classes_and_scores(self, x: Inputs) -> tuple[Tensor, Tensor]:
        rows = self.reader.rows(x)
        return self.scorer.split(rows)[1].argmax(1), self.scorer.score(rows)

    def state(self) -> State:
        tensors, header = self.reader.tapped.state()
        return tensors | prefixed("scorer", self.scorer.state), header | {
            "taps": self.reader.taps
        } | self.scorer.settings()


@dataclass(frozen=True)
class _ByPosterior:
    """One less the largest class probability, by the probit."""

    posterior: Any

    @property
    def layers(self) -> list[str]:
        return getattr(self.posterior, "layers", [])

    def batches(self, data: Any) -> Batches:
        return self.posterior.batches(data)

    def classes_and_scores(self, x: Inputs) -> tuple[Tensor, Tensor]:
        latent = self.posterior.latent_of_batch(x)
        return as_logits(latent.mean).argmax(1), doubt(latent.probit_logits().softmax(1))

    def state(self) -> State:
        return self.posterior.state()


def _sampled_rows(reader: BlockReader, stream: Batches, most: int, seed: int) -> Tensor:
    """A uniform sample of the stream's readings: those with the least random keys. At most twice as many are held."""
    generator = seeded(seed)
    keys: list[Tensor] = []
    rows: list[Tensor] = []

    def least() -> tuple[Tensor, Tensor]:
        kept = (pooled := torch.cat(keys)).argsort()[:most]
        return pooled[kept], torch.cat(rows)[kept]

    for x, y in stream:
        blocks, logits = reader.blocks(x)
        require_one_class(y, logits.shape[1])
        keys.append(uniform(generator, len(x)))
        rows.append(joined(blocks, logits))
        if sum(map(len, keys)) >= 2 * most:
            keys, rows = ([part] for part in least())
    return least()[1]


class NetworkDetector:
    """Flags the inputs on which a trained classifier should not be trusted, at a chosen false-alarm rate.

    `scorer` is feature_gp, which is a local GP on the blocks' activations joined with the logits, or else rgpr,
    laplace, energy, confidence, knn, block_knn, mahalanobis or normalised_mahalanobis. `layers` is "auto" or names of
    modules. At most `max_rows` training inputs are kept, as features. The network is referred to, and left as it is.
    """

    def __init__(
        self,
        network: nn.Module,
        scorer: str = "feature_gp",
        *,
        layers: str | Sequence[str] = "auto",
        false_alarm_rate: float = 0.05,
        max_rows: int = on_blocks.MOST_ROWS,
        seed: int = 0,
    ) -> None:
        require_choice("scorer", scorer, [*_ON_BLOCKS, *_POSTERIORS])
        require_fraction("false_alarm_rate", false_alarm_rate)
        require_count("max_rows", max_rows, 2)
        require_count("seed", seed, 0)
        self.network, self.scorer, self.layers = network, scorer, layers
        self.false_alarm_rate, self.max_rows, self.seed = false_alarm_rate, max_rows, seed
        self._fitted: tuple[_Scoring, Calibration] | None = None

    def _by_blocks(self, train: Any) -> _ByBlocks:
        tapped, example, stream = TappedNetwork.with_batches(self.network, train)
        reader = BlockReader.of(tapped, self.layers, example)
        rows, scorer = (
            _sampled_rows(reader, stream, self.max_rows, self.seed),
            _ON_BLOCKS[self.scorer](reader.widths(example)),
        )
        # The network's own classes group the rows, so training data need no labels.
        return _ByBlocks(reader, scorer.fit(rows, scorer.split(rows)[1].argmax(1), int(self.seed)))

    def _by_posterior(self, train: Any, validation: Any) -> _ByPosterior:
        if any(isinstance(data, Iterator) for data in (train, validation)):
            raise InputError(
                f"{self.scorer} reads its data more than once; pass a DataLoader or a list, not a generator"
            )
        laplace = last_layer_laplace(self.network, train, validation=validation)
        if self.scorer == "laplace":
            return _ByPosterior(laplace)
        return _ByPosterior(rgpr(laplace, train, validation=validation, layers=self.layers))

    def fit(self, train: Any, calibration: Any = None, *, validation: Any = None) -> "NetworkDetector":
        """`calibration` holds ordinary inputs that the network was not trained on.

        Labelled `validation` data tune rgpr and laplace. They must not be the calibration data.
        """
        if calibration is None:
            raise InputError("pass calibration=…: ordinary inputs that neither trained nor tuned the network")
        if calibration is train or calibration is validation:
            warnings.warn("the calibration data also train or tune, so expect more false alarms", stacklevel=2)
        scoring = self._by_posterior(train, validation) if self.scorer in _POSTERIORS else self._by_blocks(train)
        self._fitted = scoring, Calibration.of_scores(_classes_and_scores(scoring, calibration)[1])
        if shortage := self._fitted[1].shortage(self.false_alarm_rate):
            warnings.warn(shortage, stacklevel=2)
        return self

    def _parts(self) -> tuple[_Scoring, Calibration]:
        if self._fitted is None:
            raise NotFittedError("this NetworkDetector is not fitted yet; call fit first")
        return self._fitted

    @property
    def layers_(self) -> list[str]:
        """Where it reads the network."""
        return self._parts()[0].layers

    def assess(self, x: Any) -> pd.DataFrame:
        """Each input's predicted class, score, p_value and flag. The score rises with outlyingness."""
        scoring, calibration = self._parts()
        return calibration.assessed(*_classes_and_scores(scoring, x), self.false_alarm_rate)

    def save(self, path: str | Path) -> None:
        """One safetensors file, with the network's weights. `load_detector(path, network)` reads it."""
        scoring, calibration = self._parts()
        tensors, header = scoring.state()
        options = {name: getattr(self, name) for name in _OPTIONS}
        save_tensors(
            path, KIND, tensors | {"calibration": torch.tensor(calibration.scores)}, header | {"options": options}
        )


def _classes_and_scores(scoring: _Scoring, data: Any) -> tuple[np.ndarray, np.ndarray]:
    classes, scores = zip(*(scoring.classes_and_scores(x) for x, _ in scoring.batches(data)), strict=True)
    return torch.cat(classes).numpy(), torch.cat(scores).detach().numpy()


def load_network_detector(path: Path, network: Any) -> NetworkDetector:
    if not isinstance(network, nn.Module):
        raise InputError(f"{path} holds no code; pass a network of its architecture, as load_detector(path, network)")
    tensors, header = load_tensors(path, KIND)
    detector = NetworkDetector(network, **header["options"])
    if detector.scorer in _POSTERIORS:
        scoring: _Scoring = _ByPosterior(posterior_around(network, tensors, header))
    else:
        reader = BlockReader(TappedNetwork.around(network, tensors, header), [Tap(*tap) for tap in header["taps"]])
        scoring = _ByBlocks(
            reader, _ON_BLOCKS[detector.scorer](header["widths"]).with_state(section("scorer", tensors))
        )
    detector._fitted = scoring, Calibration.stored(tensors["calibration"].numpy())
    return detector
