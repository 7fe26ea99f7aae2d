"""The reverse test on images, and the images that each prior is most certain about."""

from dataclasses import asdict

from torch import Tensor

from pipeline.analysis.reverse_test import reverse_test
from pipeline.core.storage import Tensors, from_metrics_tensor, metrics_tensor
from pipeline.core.types import Picture, StageResult, Table
from pipeline.inference.posterior import Posterior
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles
from pipeline.plots.map_panels import model_panels
from pipeline.plots.thumbnails import draw_images, image_side
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import is_converged, labelled, rows

_SHOWN = 12
_COLUMNS = ["mmd", "p_value", "sample_mean_std", "test_mean_std", "temperature", "acceptance_rate"]


def _test_tensors(posterior: Posterior, x_train: Tensor, x_test: Tensor, count: int, steps: int, seed: int) -> Tensors:
    test = reverse_test(posterior, x_train, x_test, (0, 1), count=count, steps=steps, seed=seed)
    samples = test.samples
    spreads = float(samples.energy.sqrt().mean()), float(posterior.predict(x_test).std.mean())
    values = [test.mmd, test.p_value, *spreads, test.temperature, samples.acceptance]
    return {
        "metrics": metrics_tensor(rows(dict(zip(_COLUMNS, values, strict=True)))),
        "control": metrics_tensor(rows(asdict(test.control), model="training images")),
        "start": test.start,
        "samples": samples.x[samples.energy.argsort()],
    }


def certain_images(context: Context, count: int, steps: int, name: str) -> StageResult:
    dataset, seed = context.dataset(), context.cache.seed(name)
    image_side(dataset.dimension)
    context.check_models()
    figure, axes = panel_grid([1] * (len(context.models) + 1), (9.0, 1.15))
    caption = "Langevin samples against held-out images. The last row tests the chains' starting images, as a control."
    result, titles = StageResult(tables={name: Table(caption, _COLUMNS, ("model",))}), []
    for ax, (model, given) in zip(axes[1:], context.models.items(), strict=True):
        posterior = context.fit(given, dataset)
        found = context.cache.call(_test_tensors, posterior, dataset.x_train, dataset.x_test, count, steps, seed)
        metrics = from_metrics_tensor(found["metrics"])
        values = {row.metric: row.value for row in metrics}
        result.metrics += labelled(metrics, model=model, inference=context.inference, converged=is_converged(posterior))
        result.arrays[f"{model}_samples"] = found["samples"]
        draw_images(ax, found["samples"][:_SHOWN])
        spreads = f"mean σ {values['sample_mean_std']:.3f}, against {values['test_mean_std']:.3f} on test images"
        titles.append(f"{given.label}: {spreads}")
        if not is_converged(posterior):
            mark_unconverged(ax)
    result.metrics += from_metrics_tensor(found["control"])
    draw_images(axes[0], found["start"][:_SHOWN])
    set_titles(axes, ["training images, where the chains start", *titles])
    caption = "Each prior's most certain Langevin samples. White is 0 and black is 1."
    result.figures[name] = Picture(figure, caption, model_panels(axes, ["training images", *context.models]))
    return result
