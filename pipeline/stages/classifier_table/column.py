"""A column of RGPR's table: train networks or take public ones, and compare all methods on each."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import nn

from pipeline.core.storage import Tensors
from pipeline.core.types import StageResult
from pipeline.datasets.image_task import ImageTask
from pipeline.inference.trained.training import TRAINING_VERSION, Recipe, train, trained_network
from pipeline.models.cifar_resnet import STAGES, CifarResNet
from pipeline.networks.checkpoints import with_checkpoint
from pipeline.stages.classifier_table.comparison import compare_on_classifier, grey_noise
from pipeline.stages.classifier_table.contenders import ComparisonSettings
from pipeline.stages.classifier_table.summary import column_result, require_new_names
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled
from pipeline.stages.common.stage import Part, Stage
from pipeline.support.errors import require_count

log = logging.getLogger(__name__)

_KEYS_OF_TRAINING = ("model", "stage.recipe", "stage.members", "budget.bfloat16")


@dataclass(frozen=True)
class _Member:
    """One network, with the `layers` that RGPR reads, and the loss of each epoch if we have trained it."""

    network: nn.Module
    layers: str | Sequence[str]
    seed: int
    losses: Sequence[float] = ()


@dataclass(frozen=True)
class ClassifierTable(Stage):
    """Each method but the ensemble runs on each network. Without `log_all`, MLflow gets the headline numbers alone.

    `checkpoints` are the depths of public ResNets. With any, they are the networks, and none is trained.
    """

    recipe: Recipe
    members: int
    settings: ComparisonSettings
    name: str
    log_all: bool = True
    checkpoints: Sequence[int] = ()

    def __post_init__(self) -> None:
        require_count("members", self.members)

    @property
    def _count(self) -> int:
        return len(self.checkpoints) or self.members

    def parts(self) -> list[Part]:
        """Each network, with its comparison."""
        return [partial(self._prepare, place) for place in range(self._count)]

    def _prepare(self, place: int, context: Context) -> None:
        task = self._task(context)
        self._compare(context, task, self._member(context, task, place))

    def _task(self, context: Context) -> ImageTask:
        """What cannot run is refused before the images are read."""
        require_new_names(context.scorers)
        context.only_model()[1].architecture()
        context.without_effect("dataset.same_norm", "a classifier takes the pixels as they are")
        if self.checkpoints:
            return context.load(ImageTask, checkpoints=list(self.checkpoints))
        return context.load(ImageTask)

    def _member(self, context: Context, task: ImageTask, place: int) -> _Member:
        log.info("Network %d of %d", place + 1, self._count)
        if self.checkpoints:
            depth = self.checkpoints[place]
            # Its first weights are overwritten, and must not use up the caller's random numbers.
            with torch.random.fork_rng([]):
                network = with_checkpoint(CifarResNet(depth), task.checkpoints[depth])
            network.to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            return _Member(network, STAGES, context.cache.seed(task.name, depth))
        _, model = context.only_model()
        architecture = model.architecture()
        seed = context.cache.seed(architecture, task.name, place)
        training = (architecture, *task.train, task.classes, self.recipe, seed, context.device)
        trained = context.cache.lasting(TRAINING_VERSION, train, *training)
        network = trained_network(architecture, task.test[0].shape[1:], task.classes, trained, context.device)
        return _Member(network, model.rgpr_layers, seed, trained["loss"].tolist())

    def _compare(self, context: Context, task: ImageTask, member: _Member) -> Tensors:
        data = ((task.train, task.validation, task.test), task.ood, grey_noise(task.validation[0]))
        methods = (context.scorers, self.settings, member.seed)
        return context.cache.call(compare_on_classifier, member.network, member.layers, *data, *methods)

    def _note_networks(self, context: Context) -> None:
        if self.checkpoints:
            names = ", ".join(f"ResNet-{depth}" for depth in self.checkpoints)
            context.note(
                f"The networks are Yerlan Idelbayev's {names}, and not the authors'. Each is the epoch that did best "
                "on the test images. stage.checkpoints=[] trains networks instead."
            )
            of_budget = [key for key in context.given_keys if key.startswith("budget.resnet.") and "images" not in key]
            for key in (*_KEYS_OF_TRAINING, *of_budget):
                context.without_effect(key, "the public networks are trained already")
        elif self.recipe.bfloat16 and context.device == "cpu":
            context.note("The networks train in bfloat16. stage.recipe.bfloat16=false takes float32, as other CPUs do.")

    def __call__(self, context: Context) -> StageResult:
        task = self._task(context)
        self._note_networks(context)
        compared = []
        curves = {}
        for place in range(self._count):
            member = self._member(context, task, place)
            compared.append(self._compare(context, task, member))
            if member.losses:
                curves[f"training_loss/network_{place + 1}"] = list(member.losses)
        result = column_result(self.name, task, compared, self.settings, context.scorers, self.log_all)
        if self.settings.released and all(row.inference != "rgpr_released" for row in result.metrics):
            context.note("The released settings are left out: this network has another number of layers.")
        result.metrics = labelled(
            result.metrics, model="public ResNets" if self.checkpoints else context.only_model()[0]
        )
        result.curves |= curves
        return result
