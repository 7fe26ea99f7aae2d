"""Fit a detector on a user's own network, or on an encoder that is given by its name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pipeline.core.tensors import at_most
from pipeline.detection.calibrating import Examples, are_mostly_shared
from pipeline.detection.calibration.conformal import Evidence, rows_to_flag
from pipeline.detection.calibration.grouping import GROUPS, Grouping
from pipeline.detection.calibration.near_duplicates import near_duplicate_sets
from pipeline.detection.dependence.among_inputs import by_near_duplicates, views_of
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.network_examples import (
    ForEachInput,
    Layers,
    grouping_of,
    read_items,
    read_training_items,
    sampled,
)
from pipeline.detection.fitting import Training
from pipeline.detection.reading import Reading
from pipeline.detection.representations.already_read import AlreadyRead
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.scorers.scorer import Scorer, network_scorers
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import rgpr
from pipeline.networks.tasks import CLASSIFICATION, FEATURES
from pipeline.support.errors import InputError, require_choice

POSTERIORS = ("laplace", "rgpr")
_SHARED = "Most calibration inputs are also training inputs"
_MOST_HELD_OUT = 2000
# A quarter of fewer groups than this would give an unsteady threshold.
_FOLDS, _MANY_GROUPS = 5, 400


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


def _keeping_first(readings: Iterator[Reading], most: int, kept: list[Reading]) -> Iterator[Reading]:
    """Passes a stream on, and adds to `kept` about so many of its inputs."""
    for reading in readings:
        if sum(map(len, kept)) < most:
            kept.append(reading)
        yield reading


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

    @property
    def _enough(self) -> int:
        """Inputs to calibrate on."""
        return max(_MOST_HELD_OUT, rows_to_flag(self.false_alarm_rate))

    def _examples(self, known: AlreadyRead, grouping: Grouping | None = None) -> Examples:
        return Examples(known, np.arange(len(known.reading)), None, "none", self.seed, grouping)

    def _fitted_on(self, examples: Examples, rows: np.ndarray, labels: Any, scorer: Scorer | None = None) -> Detector:
        rows = rows[at_most(len(rows), self.max_rows)]
        training = examples.training(rows, with_targets=False)
        known = cast(AlreadyRead, training.representation)
        y = classes_in(training.reading, None if labels is None else labels[rows])
        return Training(known.network, training.reading, y, self.seed).detector(scorer or self.scorer)

    def _cross_calibrated(
        self, detector: Detector, examples: Examples, train: np.ndarray, held_out: np.ndarray, labels: Any
    ) -> Detector:
        """For a detector of the rows `train`. Each row that is `held_out` is scored by a fit without its group."""
        known: Any = examples.representation
        groups = examples.grouping.labels
        turns = np.random.default_rng(self.seed).permutation(np.unique(groups[held_out]).size) % _FOLDS
        turns = turns[np.unique(groups[held_out], return_inverse=True)[1]]
        folds, found = [held_out[turns == turn] for turn in np.unique(turns)], []
        for fold in folds:
            others = train[~np.isin(groups[train], groups[fold])]
            twin = detector
            if len(others) < len(train):
                twin = self._fitted_on(examples, others, labels, detector.scorer.twin())
            found.append(twin.evidence(known.read(fold)))
        evidence, held_out = Evidence.join(found), np.concatenate(folds)
        told = detector.representation.with_held_out(known.reading.features[held_out])
        detector = replace(detector, representation=told).with_evidence(evidence, self.false_alarm_rate)
        return examples.made_cautious(detector, held_out, evidence.own)

    def _holding_out(self, known: AlreadyRead, given: ForEachInput) -> Detector:
        """Each input is held out with all that belong with it. Where groups are few, all take their turn."""
        rate, rows = self.false_alarm_rate, np.arange(len(known.reading))
        examples = self._examples(known, grouping_of(known, rows, given, self.seed))
        if examples.grouping.kind == GROUPS and _FOLDS <= len(examples.grouping.sizes) < _MANY_GROUPS:
            detector = self._fitted_on(examples, rows, given.classes)
            return self._cross_calibrated(detector, examples, rows, examples.thinned(rows, self._enough), given.classes)
        train, held_out = examples.split(examples.share_for(rate), self._enough)
        detector = self._fitted_on(examples, train, given.classes)
        detector, evidence = detector.calibrated_with_evidence([known.read(held_out)], rate)
        return examples.made_cautious(detector, held_out, evidence.own) if examples.declared else detector

    def _without_twins(
        self, detector: Detector, known: AlreadyRead, given: AlreadyRead, labels: Any, *, searches: bool
    ) -> Detector:
        """Where the `given` calibration inputs have twins, a fit without those scores each of them.

        Unless it `searches` for near-duplicates, twins are copies alone.
        """
        are_shared = are_mostly_shared(known.keys, given.keys)
        if not (searches or are_shared):
            return detector
        train, held_out = np.arange(len(known.reading)), known.add(given)
        rows = np.r_[train, held_out]
        copies = known.copy_groups(rows)
        sets = near_duplicate_sets(views_of(known.reading), copies, self.seed) if searches else None
        if sets is None and not are_shared:
            return detector
        grouping = Grouping(copies, GROUPS) if sets is None else by_near_duplicates(sets)
        examples = self._examples(known, grouping)
        if grouping.among(train).sizes.max() > 1:
            detector = self._fitted_on(examples, train, labels)
        detector = self._cross_calibrated(detector, examples, train, held_out, labels)
        if sets is None:
            return replace(detector, how_calibrated=f"{_SHARED}, so each was scored by a fit without it.")
        return detector

    def _calibrated_on(self, known: AlreadyRead, calibration: Any, given: ForEachInput) -> Detector:
        """A network always needs `calibration`, so passing it does not say that the inputs are independent."""
        network, first = known.network, list[Reading]()
        detector = self._fitted_on(self._examples(known), np.arange(len(known.reading)), given.classes)
        readings = _keeping_first(network.readings(calibration), self._enough, first)
        detector = detector.calibrated(readings, self.false_alarm_rate)
        reading = network.joined(first)
        held_out = AlreadyRead.of(network, reading, np.arange(len(reading)))
        if are_mostly_shared(known.keys, held_out.keys):
            detector = replace(detector, caveat=f"{_SHARED}. If the network was trained on them, expect false alarms.")
        if self.scorer.needs in (*POSTERIORS, "logits"):
            return detector
        are_independent = given.groups is not None and len(set(given.groups)) == len(given.groups)
        found = self._without_twins(detector, known, held_out, given.classes, searches=not are_independent)
        return replace(found, caveat=detector.caveat or found.caveat)

    def on_network(
        self, network: nn.Module, train: Any, calibration: Any, validation: Any, given: ForEachInput
    ) -> Detector:
        if calibration is None and (self.scorer.needs in POSTERIORS or (given.groups is None and given.time is None)):
            raise InputError("pass calibration=…: ordinary inputs that neither trained nor tuned the network")
        posterior = self._posterior(network, train, validation)
        most = self.max_rows + (self._enough if calibration is None else 0)
        activations, sample = sampled(network, train, self.layers_to_read, self.task, most, self.seed, posterior)
        if posterior and activations.task != CLASSIFICATION:
            raise InputError(f"the scorer {self.scorer.label} needs classes, not a {activations.task}; use the default")
        given = given.at(sample.places.numpy(), sample.total)
        has_classes = activations.task == FEATURES and sample.y is not None and not sample.y.is_floating_point()
        if given.classes is None and has_classes:
            given = replace(given, classes=np.asarray(sample.y))
        known = AlreadyRead.of(activations, sample.reading, sample.places)
        if calibration is None:
            return self._holding_out(known, given)
        return self._calibrated_on(known, calibration, given)

    def on_encoder(self, pretrained: Pretrained, train: Any, calibration: Any, given: ForEachInput) -> Detector:
        most = self.max_rows + (self._enough if calibration is None else 0)
        known, given = read_training_items(pretrained, train, most, given)
        if calibration is None:
            return self._holding_out(known, given)
        held_out = read_items(known.network, calibration, 10 * self._enough)  # type: ignore[arg-type]
        detector = self._fitted_on(self._examples(known), np.arange(len(known.reading)), given.classes)
        detector = detector.calibrated([held_out.reading], self.false_alarm_rate)
        return self._without_twins(detector, known, held_out, given.classes, searches=False)
