"""Fit a detector on a user's own network, or on an encoder that is given by its name."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pipeline.datasets.raw.audited import at_most
from pipeline.datasets.raw.item import Item
from pipeline.detection.calibration.conformal import rows_to_flag
from pipeline.detection.calibration.holding_out import Examples
from pipeline.detection.detector import Detector
from pipeline.detection.fitting import Training
from pipeline.detection.reading import Reading
from pipeline.detection.representations.already_read import AlreadyRead
from pipeline.detection.representations.network import Activations, Sample
from pipeline.detection.representations.pretrained.pretrained import Pretrained
from pipeline.detection.scorers.scorer import Scorer, network_scorers
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import rgpr
from pipeline.inference.trained.taps import TappedNetwork
from pipeline.inference.trained.tasks import CLASSIFICATION, FEATURES, task_of_network
from pipeline.support.errors import InputError, require_choice
from pipeline.support.text import as_label

POSTERIORS = ("laplace", "rgpr")
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 2000
Layers = str | Sequence[str]


def with_neighbours(scorer: Any, neighbours: int) -> Scorer | None:
    """None if neither it nor a scorer in it has neighbours."""
    if hasattr(scorer, "neighbours"):
        return replace(scorer, neighbours=neighbours)
    inner = with_neighbours(scorer.inner, neighbours) if hasattr(scorer, "inner") else None
    return inner and replace(scorer, inner=inner)


def named_network_scorer(name: str, neighbours: int | None = None) -> Scorer:
    require_choice("scorer", name, network_scorers())
    scorer = network_scorers()[name]()
    return (with_neighbours(scorer, neighbours) if neighbours else None) or scorer


def classes_in(reading: Reading, labels: Sequence[Any] | None = None) -> Tensor | None:
    """For the scorers that group the rows: the `labels` if there are two or more, or else the network's own classes."""
    if labels is not None and len(set(labels)) > 1:
        return torch.from_numpy(pd.factorize(np.asarray(labels))[0])
    return None if reading.logits is None else reading.logits.argmax(1).unique(return_inverse=True)[1]


def require_one_each(classes: Any, count: int) -> None:
    if len(classes) != count:
        raise InputError(f"classes has {len(classes):,} entries, and there are {count:,} inputs")


def sampled(
    network: nn.Module, inputs: Any, layers: Layers, task: str, most: int, seed: int, posterior: Any = None
) -> tuple[Activations, Sample]:
    """The network as these inputs show it, and its reading of at `most` so many of them."""
    has_head = None if task == "auto" else task != FEATURES
    tapped, example, stream = TappedNetwork.with_batches(network, inputs, is_linear=False, has_head=has_head)
    sample = (unfitted := Activations.of(tapped, layers, example, posterior)).sample(stream, most, seed)
    outputs: Any = sample.reading.outputs
    if task not in ("auto", FEATURES) and not outputs.shape[1]:
        raise InputError(f"task={task!r} needs a row of outputs for each input, and this network gives none")
    task = task_of_network(network, outputs, sample.y) if task == "auto" else task
    activations, reading = unfitted.for_task(task, sample.reading)
    return activations, sample._replace(reading=reading)


def read_items(pretrained: Pretrained, inputs: Any, most: int, classes: Any = None) -> AlreadyRead:
    """At `most` so many of the pictures or texts, without those that cannot be read."""
    if isinstance(inputs, str) and Path(inputs[:255]).expanduser().exists():
        inputs = Path(inputs)
    if isinstance(inputs, str) and not pretrained.kind.is_path(inputs):
        raise InputError(f"{inputs[:200]} does not exist; pass a file, a folder, or a list of texts")
    items: list[Item] = list(pretrained.given(inputs))
    if classes is not None:
        require_one_each(classes, len(items))
        items = [replace(item, label=as_label(label)) for item, label in zip(items, classes, strict=True)]
    items = [items[place] for place in (at_most(len(items), most))]
    reading: Any = pretrained.read(items)
    if reading.faults.all():
        raise InputError(f"none of the {len(items):,} input(s) can be encoded: {reading.faults[0]}")
    return AlreadyRead.of(pretrained, reading, np.arange(len(items)), items)


@dataclass(frozen=True)
class Fitting:
    """What a `NetworkDetector` asks for."""

    scorer: Scorer
    layers: Layers
    task: str
    false_alarm_rate: float
    max_rows: int
    seed: int

    @property
    def layers_to_read(self) -> Layers:
        is_named = self.layers != "auto"
        return self.layers if self.scorer.needs == "blocks" or (is_named and self.scorer.needs == "features") else []

    def _posterior(self, network: nn.Module, train: Any, validation: Any) -> Any:
        if (name := self.scorer.needs) not in POSTERIORS:
            return None
        if any(isinstance(data, Iterator) for data in (train, validation)):
            raise InputError(f"{name} reads its data more than once; pass a DataLoader or a list, not a generator")
        laplace = last_layer_laplace(network, train, validation=validation)
        return laplace if name == "laplace" else rgpr(laplace, train, validation=validation, layers=self.layers)

    def on_network(self, network: nn.Module, train: Any, calibration: Any, validation: Any, classes: Any) -> Detector:
        if calibration is None:
            raise InputError("pass calibration=…: ordinary inputs that neither trained nor tuned the network")
        posterior = self._posterior(network, train, validation)
        unfitted, sample = sampled(network, train, self.layers_to_read, self.task, self.max_rows, self.seed, posterior)
        if posterior and unfitted.task != CLASSIFICATION:
            raise InputError(f"the scorer {self.scorer.label} needs classes, not a {unfitted.task}; use the default")
        labels = None
        if classes is not None:
            require_one_each(classes, sample.total)
            labels = np.asarray(classes)[sample.places.numpy()]
        elif unfitted.task == FEATURES and sample.y is not None and not sample.y.is_floating_point():
            labels = sample.y.numpy()
        activations = unfitted.remembering(sample.reading, sample.places)
        detector = Training(activations, sample.reading, classes_in(sample.reading, labels), self.seed).detector(
            self.scorer
        )
        return detector.calibrated(activations.readings(calibration), self.false_alarm_rate)

    def on_encoder(self, pretrained: Pretrained, train: Any, calibration: Any, classes: Any) -> Detector:
        """Without `calibration`, some inputs are held out, each with its copies."""
        rate, enough = self.false_alarm_rate, max(_MOST_HELD_OUT, rows_to_flag(self.false_alarm_rate))
        known = read_items(pretrained, train, self.max_rows + enough * (calibration is None), classes)
        rows = np.arange(len(known.reading))
        if calibration is None:
            share = min(0.5, max(_HELD_OUT_SHARE, rows_to_flag(rate) / len(set(known.keys))))
            rows, held_out = Examples(known, rows, None, "none", self.seed).split(share, enough)
            rows, readings = rows[at_most(len(rows), self.max_rows)], known.read(held_out)
        else:
            given = read_items(pretrained, calibration, 10 * enough)
            if (shared := np.isin(given.keys, known.keys).mean()) > 0.5:
                warnings.warn(
                    f"{shared:.0%} of the calibration inputs also train, so the rate may not hold", stacklevel=3
                )
            readings = given.reading
        fitted, reading = known.fit(rows, self.seed, rows)
        y = classes_in(reading, [known.items[row].label for row in rows])
        return Training(fitted.network, reading, y, self.seed).detector(self.scorer).calibrated([readings], rate)
