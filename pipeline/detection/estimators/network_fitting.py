"""Fit a detector on a user's own network, or on an encoder that is given by its name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pipeline.core.tensors import at_most
from pipeline.detection.calibrating import made_cautious
from pipeline.detection.calibration.conformal import Evidence, rows_to_flag
from pipeline.detection.calibration.grouping import GROUPS, Grouping
from pipeline.detection.calibration.splitting import are_mostly_shared, thinned
from pipeline.detection.dependence.among_inputs import by_near_duplicates
from pipeline.detection.dependence.near_duplicates import near_duplicate_sets
from pipeline.detection.detector import Detector
from pipeline.detection.estimators.network_examples import (
    ForEachInput,
    grouping_of,
    read_items,
    read_training_items,
    sampled,
)
from pipeline.detection.fitting import Examples, Training
from pipeline.detection.reading import NetworkReading
from pipeline.detection.representations.already_read import AlreadyRead
from pipeline.detection.representations.network import Layers
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.scorers.scorer import POSTERIORS, Needs, Scorer
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import rgpr
from pipeline.networks.tasks import CLASSIFICATION, FEATURES
from pipeline.support.errors import InputError

_SHARED = "Most calibration inputs are also training inputs"
_MOST_HELD_OUT = 2000
_FOLDS = 5
# A quarter of fewer groups than this would give an unsteady threshold.
_MANY_GROUPS = 400


def _classes_in(reading: NetworkReading, labels: Sequence[Any] | None) -> Tensor | None:
    """For the scorers that group the rows: the `labels` if there are two or more, or else the network's own classes."""
    if labels is not None and len(set(labels)) > 1:
        return torch.from_numpy(pd.factorize(np.asarray(labels))[0])
    return None if reading.logits is None else reading.logits.argmax(1).unique(return_inverse=True)[1]


def _keeping_first(
    readings: Iterator[NetworkReading], most: int, kept: list[NetworkReading]
) -> Iterator[NetworkReading]:
    """Passes a stream on, and adds to `kept` about so many of its inputs."""
    for reading in readings:
        if sum(map(len, kept)) < most:
            kept.append(reading)
        yield reading


def _folds_of_groups(rows: np.ndarray, groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """Each of the `rows` has one of the `groups`, which are dealt to the folds at random."""
    names, group_of_row = np.unique(groups, return_inverse=True)
    fold_of_group = np.random.default_rng(seed).permutation(len(names)) % _FOLDS
    fold_of_row = fold_of_group[group_of_row]
    return [rows[fold_of_row == fold] for fold in np.unique(fold_of_row)]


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
        reads_named_layers = self.scorer.needs == Needs.FEATURES and self.layers != "auto"
        return self.layers if self.scorer.needs == Needs.BLOCKS or reads_named_layers else []

    def _posterior(self, network: nn.Module, train: Any, validation: Any) -> Any:
        needs = self.scorer.needs
        if needs not in POSTERIORS:
            return None
        if any(isinstance(data, Iterator) for data in (train, validation)):
            raise InputError(f"{needs} reads its data more than once; pass a DataLoader or a list, not a generator")
        laplace = last_layer_laplace(network, train, validation=validation)
        return laplace if needs == Needs.LAPLACE else rgpr(laplace, train, validation=validation, layers=self.layers)

    @property
    def _enough(self) -> int:
        """Inputs to calibrate on."""
        return max(_MOST_HELD_OUT, rows_to_flag(self.false_alarm_rate))

    def _most_read(self, calibration: Any) -> int:
        """Of the training inputs, which without `calibration` must calibrate too."""
        return self.max_rows + (self._enough if calibration is None else 0)

    def _examples(self, known: AlreadyRead, grouping: Grouping | None = None) -> Examples:
        return Examples(known, known.rows, None, "none", self.seed, grouping)

    def _fitted_on(self, examples: Examples, rows: np.ndarray, labels: Any, scorer: Scorer | None = None) -> Detector:
        rows = rows[at_most(len(rows), self.max_rows)]
        training = examples.training(rows, with_targets=False)
        network = cast(AlreadyRead, training.representation).network
        y = _classes_in(cast(NetworkReading, training.reading), None if labels is None else labels[rows])
        return Training(network, training.reading, y, self.seed).detector(scorer or self.scorer)

    def _cross_calibrated(
        self, detector: Detector, examples: Examples, train: np.ndarray, held_out: np.ndarray, labels: Any
    ) -> Detector:
        """For a detector of the rows `train`. Each row that is `held_out` is scored by a fit without its group."""
        known = cast(AlreadyRead, examples.representation)
        groups = examples.grouping.labels
        folds = _folds_of_groups(held_out, groups[held_out], self.seed)
        parts = []
        for fold in folds:
            others = train[~np.isin(groups[train], groups[fold])]
            twin = detector
            if len(others) < len(train):
                twin = self._fitted_on(examples, others, labels, detector.scorer.twin())
            parts.append(twin.evidence(known.read(fold)))
        evidence = Evidence.join(parts)
        held_out = np.concatenate(folds)
        detector = detector.with_held_out(known.reading.features[held_out])
        return made_cautious(detector.with_evidence(evidence, self.false_alarm_rate), examples, held_out, evidence)

    def _holding_out(self, known: AlreadyRead, given: ForEachInput) -> Detector:
        """Each input is held out with all that belong with it. Where groups are few, all take their turn."""
        examples = self._examples(known, grouping_of(known, known.rows, given, self.seed))
        if examples.grouping.kind == GROUPS and _FOLDS <= len(examples.grouping.sizes) < _MANY_GROUPS:
            detector = self._fitted_on(examples, known.rows, given.classes)
            held_out = thinned(known.rows, self._enough, self.seed)
            return self._cross_calibrated(detector, examples, known.rows, held_out, given.classes)
        splitter = examples.splitter
        train, held_out = splitter.split(splitter.share_for(self.false_alarm_rate), self._enough)
        detector = self._fitted_on(examples, train, given.classes)
        detector, evidence = detector.calibrated([known.read(held_out)], self.false_alarm_rate)
        return made_cautious(detector, examples, held_out, evidence) if examples.declared else detector

    def _without_twins(
        self, detector: Detector, known: AlreadyRead, given: AlreadyRead, labels: Any, *, searches: bool
    ) -> Detector:
        """Where the `given` calibration inputs have twins, a fit without those scores each of them.

        Unless it `searches` for near-duplicates, twins are copies alone.
        """
        are_shared = are_mostly_shared(known.keys, given.keys)
        if not (searches or are_shared):
            return detector
        train = known.rows
        held_out = known.add(given)
        copies = known.copy_groups(known.rows)
        sets = near_duplicate_sets(known.reading.views(), copies, self.seed) if searches else None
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
        detector = self._fitted_on(self._examples(known), known.rows, given.classes)
        first_readings: list[NetworkReading] = []
        readings = _keeping_first(known.network.readings(calibration), self._enough, first_readings)
        detector, _ = detector.calibrated(readings, self.false_alarm_rate)
        reading = known.network.joined(first_readings)
        held_out = AlreadyRead.of(known.network, reading, np.arange(len(reading)))
        if are_mostly_shared(known.keys, held_out.keys):
            detector = replace(detector, caveat=f"{_SHARED}. If the network was trained on them, expect false alarms.")
        if self.scorer.needs in (*POSTERIORS, Needs.LOGITS):
            return detector
        are_independent = given.groups is not None and len(set(given.groups)) == len(given.groups)
        mended = self._without_twins(detector, known, held_out, given.classes, searches=not are_independent)
        return replace(mended, caveat=detector.caveat or mended.caveat)

    def on_network(
        self, network: nn.Module, train: Any, calibration: Any, validation: Any, given: ForEachInput
    ) -> Detector:
        can_hold_out = self.scorer.needs not in POSTERIORS and (given.groups is not None or given.time is not None)
        if calibration is None and not can_hold_out:
            raise InputError("pass calibration=…: ordinary inputs that neither trained nor tuned the network")
        posterior = self._posterior(network, train, validation)
        most = self._most_read(calibration)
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
        known, given = read_training_items(pretrained, train, self._most_read(calibration), given)
        if calibration is None:
            return self._holding_out(known, given)
        held_out = read_items(cast(Pretrained, known.network), calibration, 10 * self._enough)
        detector = self._fitted_on(self._examples(known), known.rows, given.classes)
        detector, _ = detector.calibrated([held_out.reading], self.false_alarm_rate)
        return self._without_twins(detector, known, held_out, given.classes, searches=False)
