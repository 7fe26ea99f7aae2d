"""The values that pass between data sets, inference, stages and the runner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from torch import Tensor

from pipeline.core.tensors import as_float64, as_inputs, as_training_data, content_hash
from pipeline.support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# In a summary, the runner puts the folder's path in its place.
RUN_FOLDER = "RUN_FOLDER"
# A report opens with the table of this name.
ANSWER = "answer"
# The file of an audit's unusual inputs, which its report shows next.
GALLERY = "gallery.json"
# A summary's paragraph that starts so is the last before the gallery.
HOW_TO_USE = "Use it with:"


@dataclass
class Provenance:
    """Which data a result rests on. `is_sample` marks the embedded stand-in; `absent` names missing OOD sets.

    `hashes` are of files, unless they are `of_arrays`, which may change with the seed.
    """

    hashes: dict[str, str] = field(default_factory=dict)
    is_sample: bool = False
    absent: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    of_arrays: bool = False

    def add(self, other: "Provenance") -> None:
        self.of_arrays |= other.of_arrays
        self.absent += [name for name in other.absent if name not in self.absent]
        self.hashes |= other.hashes
        self.is_sample |= other.is_sample
        self.notes += [note for note in other.notes if note not in self.notes]


@dataclass
class Dataset:
    """Training points, held-out points of the same distribution, and named OOD sets. All become float64 tensors.

    Parameters
    ----------
    name : str
        Its name in a run's record.
    x_train, x_test : array of shape (points, features)
        A vector counts as points with one feature.
    y_train, y_test : array of shape (points,)
        Labels ±1, the numbers of several classes, or real targets.
    ood : dict of arrays of shape (points, features)
        Each OOD set under its name.
    bounds : (low, high), optional
        The range of a map on each axis. Without it, a run draws histograms.
    function : callable, optional
        The noise-free target at given inputs. The test error is then measured against it.
    contains : callable, optional
        Tells which of given inputs lie where the training inputs come from.
    provenance : Provenance, optional
        The hashes that a run records. By default, that of the arrays.
    ood_targets : dict of arrays of shape (points,), optional
        The targets of some OOD sets. A run then reports how well it predicts there.
    """

    name: str
    x_train: Tensor
    y_train: Tensor
    x_test: Tensor
    y_test: Tensor
    ood: dict[str, Tensor]
    bounds: tuple[float, float] | None = None
    function: Callable[[Tensor], Tensor] | None = None
    contains: Callable[[Tensor], Tensor] | None = None
    provenance: Provenance = field(default_factory=Provenance)
    ood_targets: dict[str, Tensor] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        self.x_train, self.y_train = as_training_data(self.x_train, self.y_train)
        self.x_test = as_inputs(self.x_test, self.dimension)
        self.y_test = as_float64("y_test", self.y_test).flatten()
        self.ood = {name: as_inputs(x, self.dimension) for name, x in self.ood.items()}
        self.ood_targets = {name: as_float64("ood_targets", y).flatten() for name, y in self.ood_targets.items()}
        for name, y in self.ood_targets.items():
            if name not in self.ood or len(y) != len(self.ood[name]):
                raise InputError(f"ood_targets[{name!r}] needs an OOD set of that name with {len(y)} points")
        # A data set that `dataclasses.replace` has made of another must not keep the other's hash.
        if self.provenance.of_arrays or not self.provenance.hashes:
            arrays = (self.x_train, self.y_train, self.x_test, self.y_test, *self.ood.values())
            arrays += tuple(self.ood_targets.values())
            self.provenance = replace(self.provenance, hashes={self.name: content_hash(*arrays)}, of_arrays=True)

    @property
    def dimension(self) -> int:
        return self.x_train.shape[1]

    @property
    def has_labels(self) -> bool:
        """Whether the targets are the class labels ±1."""
        return bool((self.y_train.abs() == 1).all())

    @property
    def regression_targets(self) -> Tensor:
        """What a Gaussian likelihood fits."""
        return self.y_train

    def as_dataset(self) -> "Dataset":
        return self


@dataclass(frozen=True)
class Predictive:
    """What a posterior predicts: moments of the latent function f, without observation noise. `std` is the sd.

    Parameters
    ----------
    mean : tensor of shape (points,) or (points, outputs)
        The posterior mean of f.
    variance : tensor of shape (points,) or (points, outputs)
        Its posterior variance.
    score : tensor of shape (points,)
        Use this to rank inputs. It orders them as the variance does, but keeps them apart where the variance has
        rounded to its far-field limit.
    """

    mean: Tensor
    variance: Tensor
    score: Tensor

    @property
    def std(self) -> Tensor:
        return self.variance.sqrt()

    @property
    def overall_std(self) -> Tensor:
        """One for each point: of several outputs, the root of their mean variance."""
        return self.variance.reshape(len(self.score), -1).mean(1).sqrt()

    @property
    def was_negative(self) -> Tensor:
        """Where the variance came out below zero by more than rounding, as under an invalid kernel, and was cut off."""
        return (self.variance.reshape(len(self.score), -1)[:, 0] == 0) & (self.score < -1e-6)


class Predictor(Protocol):
    def predict(self, x: Any) -> Predictive: ...


@dataclass(frozen=True)
class Metric:
    """One number of a run. `spread` is a standard deviation, `error` a standard error, `low` and `high` an interval.

    A number that each of several trained networks gives has the `network`'s index. MLflow gets no detail.
    A reader sees the `label`, or without one the name in `metric`.
    """

    metric: str
    value: float
    spread: float = float("nan")
    model: str = ""
    inference: str = ""
    setting: str = ""
    ood_set: str = ""
    converged: bool = True
    low: float | None = None
    high: float | None = None
    error: float = float("nan")
    network: int | None = None
    is_detail: bool = False
    label: str = ""
    is_percentage: bool = False
    is_count: bool = False
    # Whether its mean over seeds leaves out those whose fit has not converged, if any has.
    needs_convergence: bool = False

    @property
    def quantity(self) -> "Quantity":
        return Quantity(self.metric, self.label, self.is_percentage, self.is_count)

    def measures(self, *quantities: "Quantity") -> bool:
        """Whether it is of one of these."""
        return any(self.metric == quantity.name for quantity in quantities)

    def as_quantity(self, quantity: "Quantity", **changes: Any) -> "Metric":
        """The same row, for another quantity."""
        return replace(self, **quantity.metric_fields, **changes)


@dataclass(frozen=True)
class Quantity:
    """What a metric measures. `name` is its key in metrics.csv, in claims and in MLflow.

    A fraction that `is_percentage` is shown in percent, and a number that `is_count` without decimals.
    """

    name: str
    label: str = ""
    is_percentage: bool = False
    is_count: bool = False

    @property
    def heading(self) -> str:
        return self.label or self.name.replace("_", " ")

    @property
    def metric_fields(self) -> dict[str, Any]:
        return {
            "metric": self.name,
            "label": self.label,
            "is_percentage": self.is_percentage,
            "is_count": self.is_count,
        }

    def of(self, value: float, **fields: Any) -> Metric:
        return Metric(value=float(value), **self.metric_fields, **fields)


@dataclass(frozen=True)
class Table:
    """A view of the metrics. The runner fills it, and puts the published values beside ours.

    `ood_sets` limits the sets for all metrics but those that `more_sets` gives others for.
    """

    caption: str
    metrics: Sequence[Quantity | str]
    rows: tuple[str, ...] = ("model", "inference", "setting")
    ood_sets: list[str] | None = None
    more_sets: dict[str, list[str]] = field(default_factory=dict)
    # Whether a cell's ± is its standard error, where it has no spread.
    shows_errors: bool = False
    # The label whose values each get a column, unless it is among the rows.
    across: str = "ood_set"
    # The setting or settings that it shows, if not all.
    setting: str | list[str] | None = None
    # The metric that the caption names, so that its columns need only their sets as headings.
    captioned: Quantity | None = None

    @property
    def names(self) -> list[str]:
        return [metric if isinstance(metric, str) else metric.name for metric in self.metrics]


@dataclass(frozen=True)
class Listing:
    """A table of words, in a DataFrame, and not of metrics. If it `is_private`, it quotes the user's data."""

    caption: str
    frame: Any
    is_private: bool = False


@dataclass(frozen=True)
class Picture:
    """`panels` gives the labels of the metrics that some of its axes show, so that a claim can lead to them."""

    figure: "Figure"
    caption: str
    panels: dict["Axes", dict[str, str]] = field(default_factory=dict)


@dataclass
class StageResult:
    """What a stage found. `files` maps a path in the run's folder to the function that writes it.

    `summary` is the answer in plain words, where the stage has one. `labels` are its own words for the values in
    a column of the metrics. `served` is a detector that the runner writes as an MLflow model. The files that
    are `private` hold more of the user's data than the report shows, and stay out of MLflow.
    """

    metrics: list[Metric] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    figures: dict[str, Picture] = field(default_factory=dict)
    arrays: dict[str, Tensor] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    files: dict[str, Callable[[Path], None]] = field(default_factory=dict)
    summary: str = ""
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    served: Any = None
    listings: dict[str, Listing] = field(default_factory=dict)
    private: list[str] = field(default_factory=list)

    def add(self, other: "StageResult") -> None:
        self.summary = f"{self.summary} {other.summary}".strip()
        self.metrics += other.metrics
        self.tables |= other.tables
        self.listings |= other.listings
        self.figures |= other.figures
        self.arrays |= other.arrays
        self.curves |= other.curves
        self.notes += other.notes
        self.files |= other.files
        self.private += other.private
        for column, words in other.labels.items():
            self.labels[column] = self.labels.get(column, {}) | words
        self.served = other.served or self.served
