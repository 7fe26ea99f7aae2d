"""RGPR's table for a user's own trained classifiers and OOD sets."""

from torch import Tensor

from pipeline.core.types import StageResult
from pipeline.stages.classifier_table.comparison import compare_on_classifier, grey_noise
from pipeline.stages.classifier_table.contenders import ComparisonSettings
from pipeline.stages.classifier_table.summary import column_result, require_new_names
from pipeline.stages.classifier_table.users_data import Classifiers
from pipeline.stages.common.context import Context
from pipeline.support.progress import progress


def _outliers(context: Context, data: Classifiers) -> Tensor | None:
    if data.outliers is not None:
        context.note("The rows that are tuned with noise are tuned on your outliers.")
        return data.outliers
    x = data.task.validation[0]
    if x.ndim == 4 and x.shape[1] in (1, 3):
        return grey_noise(x)
    context.note("No row is tuned with noise, which needs images of shape (1 or 3, height, width), or your outliers.")
    return None


def users_table(context: Context, settings: ComparisonSettings, name: str, log_all: bool) -> StageResult:
    require_new_names(context.scorers)
    context.without_effect("model", "the networks are yours")
    data = context.load(Classifiers)
    task = data.task
    sets = ((task.train, task.validation, task.test), task.ood, _outliers(context, data))
    members = []
    for place, network in enumerate(progress(data.networks, "networks")):
        seed = context.cache.seed("network", place)
        members.append(compare_on_classifier(network, data.layers, *sets, context.scorers, settings, seed))
    return column_result(name, task, members, settings, context.scorers, log_all)
