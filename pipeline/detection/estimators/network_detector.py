"""A trained network, or an encoder of pictures or texts, as a calibrated detector."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from sklearn.exceptions import NotFittedError
from torch import Tensor, nn

from pipeline.analysis.drift import Drift
from pipeline.core.tensors import usable_device
from pipeline.detection.estimators.network_examples import ForEachInput
from pipeline.detection.estimators.network_fitting import Fitting
from pipeline.detection.locating import where_unusual
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.scorers.on_blocks import MOST_ROWS
from pipeline.detection.scorers.presets import has_neighbours, network_scorer, with_neighbours
from pipeline.detection.scorers.scikit import as_scorer
from pipeline.detection.scorers.scorer import POSTERIORS, Needs, Scorer
from pipeline.encoders.hub import locate
from pipeline.networks.tasks import TASKS
from pipeline.networks.weights import are_alike, weights_version
from pipeline.support.errors import InputError, require_choice, require_count, require_fraction
from pipeline.support.warning import warn, warn_of_no_effect

_OPTIONS = ("scorer", "layers", "false_alarm_rate", "max_rows", "seed", "task", "neighbours")


def _warn_if_idle(circumstance: str, **is_idle: bool) -> None:
    warn_of_no_effect([option for option, idle in is_idle.items() if idle], circumstance)


class NetworkDetector:
    """Flags the inputs that are unlike a network's training inputs, at a chosen false-alarm rate.

    A network of your own takes a tensor of shape (inputs, …), a tuple or a dict of tensors, or a DataLoader of those.
    An encoder that is given by its name takes a folder, a file, or a list of paths, PIL images or texts.

    Parameters
    ----------
    network : torch.nn.Module, str or Path
        A module is referred to, and left as it is. Otherwise a name on the Hugging Face hub, or a model's folder.
    scorer : str, Scorer or scikit-learn outlier detector
        The default joins views of the blocks, of the logits or the classes, and of a picture's patches. Its two halves
        are whole and patches. The other names are feature_gp, nearest_cosine, knn,
        block_knn, mahalanobis, normalised_mahalanobis, relative_mahalanobis and sngp; and for a
        classifier energy, confidence, vim, laplace and rgpr.
    layers : "auto" or list of str
        The modules whose outputs are read. By default, scorers of blocks read each block, and others the last features.
    false_alarm_rate : float
        The share of ordinary inputs that may be flagged. A rate that the inputs are too few for is refused.
    max_rows : int
        At most this many training inputs are kept, as features.
    seed : int
        For the choice of those inputs, and of any that are held out.
    task : str
        What the network's outputs are: classification, multilabel, regression or features. By default, the targets
        and the network tell.
    neighbours : int, optional
        For a scorer of neighbours, or a local GP. For knn it is otherwise a thousandth of the kept inputs.
    revision : str, optional
        The commit or tag of an encoder on the hub. By default, the latest.
    column : str, optional
        The column of texts, for inputs that come as a table.
    device : str
        Where an encoder that is given by its name runs, such as cuda. A module runs where it lies.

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
        network: nn.Module | str | Path,
        scorer: Any = "views",
        *,
        layers: str | Sequence[str] = "auto",
        false_alarm_rate: float = 0.05,
        max_rows: int = MOST_ROWS,
        seed: int = 0,
        task: str = "auto",
        neighbours: int | None = None,
        revision: str | None = None,
        column: str | None = None,
        device: str = "cpu",
    ) -> None:
        require_fraction("false_alarm_rate", false_alarm_rate)
        require_count("max_rows", max_rows, 2)
        require_count("seed", seed, 0)
        require_choice("task", task, ["auto", *TASKS])
        if neighbours is not None:
            require_count("neighbours", neighbours)
        self.network = network
        self.scorer = scorer
        self.layers = layers
        self.false_alarm_rate = false_alarm_rate
        self.max_rows = max_rows
        self.seed = seed
        self.task = task
        self.neighbours = neighbours
        self.revision = revision
        self.column = column
        self.device = device
        self._detector: Any = None
        # An unknown scorer is refused at once.
        self._scorer()

    def _scorer(self) -> Scorer:
        scorer = network_scorer(self.scorer) if isinstance(self.scorer, str) else as_scorer(self.scorer)
        return with_neighbours(scorer, self.neighbours)

    @property
    def _is_named(self) -> bool:
        return isinstance(self.network, str | Path)

    def _warn_of_idle_options(self, scorer: Scorer, validation: Any) -> None:
        _warn_if_idle(
            f"with the scorer {scorer.label or type(scorer).__name__}",
            layers=self.layers != "auto" and scorer.needs in (Needs.LOGITS, Needs.LAPLACE),
            validation=validation is not None and scorer.needs not in POSTERIORS,
            neighbours=self.neighbours is not None and not has_neighbours(scorer),
        )
        if not self._is_named:
            _warn_if_idle(
                "with a network that is given as a module",
                revision=bool(self.revision),
                column=bool(self.column),
                device=self.device != "cpu",
            )

    def _encoder(self, name: str | Path, fitting: Fitting) -> Pretrained:
        if fitting.scorer.needs in POSTERIORS:
            raise InputError(f"the scorer {fitting.scorer.label} needs the network itself and tensors, not a name")
        located = locate(name, self.revision)
        kind = "texts" if self.column else None
        pretrained = Pretrained.named(located, kind, fitting.layers_to_read, self.column, self.task)
        _warn_if_idle("with a model's folder", revision=located.is_folder and self.revision is not None)
        pretrained.tapped.network.to(usable_device(self.device))
        return pretrained.with_patches() if fitting.scorer.reads_patches else pretrained

    def fit(
        self,
        train: Any,
        calibration: Any = None,
        *,
        validation: Any = None,
        classes: Any = None,
        groups: Any = None,
        time: Any = None,
    ) -> "NetworkDetector":
        """Learn from the inputs `train`, and set the threshold on ordinary ones for `calibration`. Returns itself.

        The network must not have been trained on those. Without them, an encoder that is given by its name holds a
        quarter of `train` out. Other, labelled `validation` data tune rgpr and laplace. `classes` has one for each
        training input; by default they are a folder's subfolders, or the network's own.

        `groups` and `time` have one value for each training input, and the rate then holds for new groups or later
        inputs. For pictures and texts, each may also name a column, or be a regular expression for a folder's paths.
        With either, a module needs no `calibration`, if it was not trained on `train`. Without them, `fit` looks for
        inputs that belong together, and says in a warning how it has allowed for any.
        """
        scorer = self._scorer()
        used = [train, validation] if scorer.needs in POSTERIORS else [train]
        if calibration is not None and any(calibration is inputs for inputs in used):
            raise InputError("the calibration inputs also train or tune, so the rate would not hold; pass others")
        self._warn_of_idle_options(scorer, validation)
        fitting = Fitting(scorer, self.layers, self.task, self.false_alarm_rate, self.max_rows, int(self.seed))
        given = ForEachInput(classes, groups, time)
        if isinstance(self.network, str | Path):
            if calibration is not None:
                _warn_if_idle("with calibration", groups=groups is not None, time=time is not None)
            detector = fitting.on_encoder(self._encoder(self.network, fitting), train, calibration, given)
        else:
            detector = fitting.on_network(self.network, train, calibration, validation, given)
        detector.calibration.require_reach(self.false_alarm_rate)
        self._adopt(replace(detector, options={name: getattr(self, name) for name in _OPTIONS}))
        is_as_given = calibration is None and (groups is not None or time is not None)
        if not is_as_given:
            warn(detector.how_calibrated)
        warn(*detector.doubts)
        return self

    def _adopt(self, detector: Any) -> None:
        self._detector = detector
        if not self._is_named:
            tapped = detector.representation.tapped
            self._version_at_fit = weights_version(tapped.network)
            self._outputs_at_fit = tapped.probed()

    def _require_same_network(self) -> None:
        """The version is cheap to read, and only if it has changed is the network run."""
        tapped = self._detector.representation.tapped
        if self._is_named or weights_version(tapped.network) == self._version_at_fit:
            return
        if not are_alike(tapped.probed(), self._outputs_at_fit, tapped.dtype):
            raise InputError("the network's weights have changed since this detector was fitted; fit it again")

    def _fitted(self) -> Any:
        if self._detector is None:
            raise NotFittedError("this NetworkDetector is not fitted yet; call fit first")
        self._require_same_network()
        if self._is_named:
            self._detector.representation.tapped.network.to(usable_device(self.device))
            self._detector.representation.column = self.column
        return replace(self._detector, false_alarm_rate=self.false_alarm_rate)

    def _assessed(self, x: Any, *, with_reasons: bool = False) -> pd.DataFrame:
        detector = self._fitted()
        assessed = detector.assess(detector.representation.given(x), with_reasons=with_reasons)
        return assessed if self._is_named else assessed.reset_index(drop=True)

    @property
    def layers_(self) -> list[str]:
        """Where it reads the network."""
        activations = self._fitted().representation
        return getattr(activations.posterior, "layers", list(map(str, activations.taps)))

    @property
    def how_calibrated_(self) -> str:
        """Which inputs were held out together to set the threshold, and why. Empty for single inputs."""
        return self._fitted().how_calibrated

    def features(self, x: Any) -> Tensor:
        """What a `Scorer` gets for `x`, of shape (inputs, features): the named layers, or else the last features."""
        return torch.cat([reading.features for reading in self._fitted().representation.readings(x)])

    def assess(self, x: Any, *, false_discovery_rate: float | None = None, with_reasons: bool = False) -> pd.DataFrame:
        """The prediction, score, p_value and flag of each input of `x`. The score rises with outlyingness.

        A folder's rows are indexed by path. An input that cannot be read keeps its row, and is flagged.
        With a `false_discovery_rate`, at most that share of the flagged inputs is ordinary, on average.
        `with_reasons` adds what `explain` gives, in the same pass.
        """
        if false_discovery_rate is None:
            self._fitted().calibration.require_reach(self.false_alarm_rate)
        assessed = self._assessed(x, with_reasons=with_reasons).drop(columns="column", errors="ignore")
        if false_discovery_rate is None:
            return assessed
        level = self._fitted().for_discoveries(assessed, false_discovery_rate).false_alarm_rate
        assessed["flag"] = assessed["p_value"] <= level
        return assessed.assign(reason=assessed["reason"].where(assessed["flag"], "")) if with_reasons else assessed

    def explain(self, x: Any) -> pd.Series:
        """For each flagged input of `x`, the nearest training inputs: by path, by text, or by their place."""
        return self.assess(x, with_reasons=True)["reason"].astype(str)

    def locate(self, x: Any) -> list[Any]:
        """Where each picture or text of `x` is unusual, in the order of `assess`. It needs an encoder by its name.

        A picture gets an array of its own height and width, which rises with outlyingness: the peaks of one ordinary
        picture in twenty reach 1. A text gets a list of its passages, each a pair of its `text` and its `score`.
        For an input that cannot be read, either is empty.
        """
        return where_unusual(self._fitted(), x)

    def drift(self, x: Any) -> Drift:
        """Test whether the batch `x` is like the calibration inputs: `p_value`, and `columns` for each feature."""
        return self._fitted().drift(x)

    def save(self, path: str | Path) -> None:
        """Write one safetensors file to `path`, with a module's weights, or with an encoder's name and revision."""
        self._fitted().save(path)


def estimator_around(detector: Any) -> NetworkDetector:
    representation = detector.representation
    options = detector.options | {"false_alarm_rate": detector.false_alarm_rate}
    network = representation.tapped.network
    if isinstance(representation, Pretrained):
        located = representation.encoder.located
        network = located.name
        options["revision"] = None if located.is_folder else located.revision
        options["column"] = representation.column
    estimator = NetworkDetector(network, **options)
    estimator._adopt(detector)
    return estimator
