"""The default for networks against its rivals, each of which gets the classes and a head for them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from pipeline.analysis.metrics import ood_metrics
from pipeline.analysis.quantities import AUROC, LEAD
from pipeline.core.types import StageResult, Table
from pipeline.datasets.encoder_tasks import EncoderTask, Labelled
from pipeline.detection.reading import NetworkReading
from pipeline.detection.representations.network import Activations
from pipeline.detection.representations.pretrained import Pretrained
from pipeline.detection.scorers.network_views import PATCHES, WHOLE
from pipeline.detection.scorers.scorer import network_scorers
from pipeline.encoders.hub import locate
from pipeline.inference.trained.laplace import last_layer_laplace
from pipeline.inference.trained.rgpr import rgpr
from pipeline.inference.trained.training import train, trained_network
from pipeline.networks.activations import TappedNetwork
from pipeline.stages.common.context import Context
from pipeline.stages.encoders.heads import linear_head, with_head
from pipeline.support.errors import require_choice

log = logging.getLogger(__name__)

_DEFAULT = "views"
_MEANS = {
    "mean": "mean of tasks",
    "fresh": "mean of the other tasks",
    "texts": "mean of texts",
    "pictures": "mean of pictures",
}
_UNLABELLED = "views_without_classes"
# These read the network as a user's detector would.
_WITHOUT_HELP = (_DEFAULT, WHOLE, "feature_gp")


def _scorer_names() -> list[str]:
    """Those that every task has the inputs for."""
    return [name for name in network_scorers() if name != PATCHES]


def _as_pictures(x: Any) -> list[Any]:
    if not isinstance(x, Tensor):
        return list(x)
    pixels = (255 * x).round().byte().expand(-1, 3, -1, -1).permute(0, 2, 3, 1)
    return [Image.fromarray(picture.numpy()) for picture in pixels]


def _through_encoder(context: Context, name: str, parts: Sequence[Any]) -> list[NetworkReading]:
    located = locate(name)
    pretrained = Pretrained.named(located).with_patches().cached_in(context.cache.folder)
    pretrained.tapped.network.to(context.device)
    context.provenance.hashes[f"encoder: {name}"] = located.revision
    return [pretrained.read(_as_pictures(x)) for x in parts]


def _trained(context: Context, task: dict[str, Any], whole: Labelled) -> nn.Module:
    """Like an encoder, it is the same in every draw."""
    architecture = context.model(task["model"]).architecture()
    classes = int(whole.y.max()) + 1
    weights = context.cache.call(
        train, architecture, *whole, classes, task["recipe"], 0, context.device, resumable=True
    )
    return trained_network(architecture, whole.x.shape[1:], classes, weights, context.device)


def _with_beliefs(network: nn.Module, parts: Sequence[Any], y: Tensor) -> dict[str, list[Any]]:
    """Laplace's and RGPR's beliefs about the test and the OOD inputs. Validation inputs of classes y tune both."""
    laplace = last_layer_laplace(network, parts[0], validation=(parts[1], y))
    posteriors = {"laplace": laplace, "rgpr": rgpr(laplace, parts[0], validation=(parts[1], y))}
    return {name: [posterior.latent(x) for x in parts[2:]] for name, posterior in posteriors.items()}


def _aurocs(context: Context, task: dict[str, Any]) -> dict[str, float]:
    data = context.load(EncoderTask, **task["data"])
    classes, y = data.train.y.unique(return_inverse=True)
    validation = data.validation.at(torch.isin(data.validation.y, classes).numpy())
    parts = [data.train.x, validation.x, data.test.x, data.ood]
    if "encoder" in task:
        validation_y = torch.searchsorted(classes, validation.y)
        readings = _through_encoder(context, task["encoder"], parts)
        head = linear_head(readings[0], y, readings[1], validation_y)
        helped = [with_head(reading, head) for reading in readings]
        beliefs = _with_beliefs(nn.Sequential(head), [reading.features for reading in readings], validation_y)
    else:
        network = _trained(context, task, data.whole)
        activations = Activations.of(TappedNetwork.of(network, parts[0]), "auto", parts[0])
        readings = list(map(activations.read, parts))
        helped = readings
        beliefs = _with_beliefs(network, parts, validation.y)
    aurocs = {}
    for name in _scorer_names():
        scorer = network_scorers()[name]()
        training, _, *tests = readings if name in _WITHOUT_HELP else helped
        if name in beliefs:
            tests = [replace(reading, latent=belief) for reading, belief in zip(tests, beliefs[name], strict=True)]
        fitted = scorer.fit(scorer.takes(training), y, context.seed)
        aurocs[name] = ood_metrics(*(fitted.score(fitted.takes(reading)) for reading in tests)).auroc
    unlabelled: Any = network_scorers()[_DEFAULT]().fit(readings[0], None, context.seed)
    return aurocs | {_UNLABELLED: ood_metrics(*map(unlabelled.score, readings[2:])).auroc}


def encoders(
    context: Context, tasks: dict[str, dict[str, Any]], only: Sequence[str] | None, informed: Sequence[str]
) -> StageResult:
    """Each scorer has one configuration for all `tasks`. The default's form was chosen on those that are `informed`."""
    by_task = {}
    for name in tasks if only is None else only:
        require_choice("task", name, tasks)
        log.info("Seed %d: %s", context.seed, tasks[name]["label"])
        by_task[name] = _aurocs(context, tasks[name])
    scorers = [_DEFAULT, _UNLABELLED, *(name for name in _scorer_names() if name != _DEFAULT)]
    groups = {"mean": list(by_task), "fresh": [name for name in by_task if name not in informed]}
    groups |= {kind: [name for name in by_task if tasks[name].get("kind") == kind] for kind in ("texts", "pictures")}
    means = {
        group: {scorer: fmean(by_task[name][scorer] for name in names) for scorer in scorers}
        for group, names in groups.items()
        if names
    }
    metrics = []
    for name, aurocs in (means | by_task).items():
        for scorer in scorers:
            metrics.append(AUROC.of(aurocs[scorer], model=scorer, ood_set=name, is_detail=name in by_task))
            if scorer != _DEFAULT:
                lead = aurocs[_DEFAULT] - aurocs[scorer]
                metrics.append(LEAD.of(lead, model=scorer, ood_set=name, is_detail=True))
    shaping = "; ".join(tasks[name]["label"] for name in informed if name in tasks)
    caption = (
        f"AUROC of each scorer on each task. The other tasks are all but those that shaped the default: {shaping}."
    )
    return StageResult(
        metrics=metrics,
        tables={
            "encoders": Table(caption, [AUROC], ("model",)),
            "encoders_leads": Table("The default's AUROC less each scorer's.", [LEAD], ("model",)),
        },
        labels={
            "model": {name: name for name in scorers}
            | {_DEFAULT: "views (default)", _UNLABELLED: "views, without classes", WHOLE: "views, without patches"},
            "ood_set": _MEANS | {name: task["label"] for name, task in tasks.items()},
        },
    )
