"""The reverse test on images, and the images that each prior is most certain about."""

from dataclasses import asdict

from torch import Tensor

from pipeline.analysis.quantities import MMD, P_VALUE
from pipeline.analysis.reverse_test import reverse_test
from pipeline.core.storage import Tensors, from_metrics_tensor, metrics_tensor
from pipeline.core.types import Picture, Quantity, StageResult, Table
from pipeline.inference.posterior import Posterior
from pipeline.plots.grid import mark_unconverged, panel_grid, set_titles
from pipeline.plots.map_panels import model_panels
from pipeline.plots.thumbnails import draw_images, image_side
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import TEST_MEAN_STD, is_converged, labelled, named_rows, rows

_SHOWN = 12
_SAMPLE_MEAN_STD = Quantity("sample_mean_std", "mean σ of the samples")
_TEMPERATURE = Quantity("temperature")
_ACCEPTANCE = Quantity("acceptance_rate")


def _test_tensors(posterior: Posterior, x_train: Tensor, x_test: Tensor, count: int, steps: int, seed: int) -> Tensors:
    test = reverse_test(posterior, x_train, x_test, (0, 1), count=count, steps=steps, seed=seed)
    samples = test.samples
    values = {
        MMD: test.mmd,
        P_VALUE: test.p_value,
        _SAMPLE_MEAN_STD: samples.energy.sqrt().mean(),
        TEST_MEAN_STD: posterior.predict(x_test).std.mean(),
        _TEMPERATURE: test.temperature,
        _ACCEPTANCE: samples.acceptance,
    }
    return {
        "metrics": metrics_tensor(rows(values)),
        "control": metrics_tensor(named_rows(asdict(test.control), model="training images")),
        "start": test.start,
        "samples": samples.x[samples.energy.argsort()],
    }


def certain_images(context: Context, count: int, steps: int, name: str) -> StageResult:
    dataset = context.dataset()
    seed = context.cache.seed(name)
    image_side(dataset.dimension)
    context.check_models()
    figure, axes = panel_grid([1] * (len(context.models) + 1), (9.0, 1.15))
    caption = "Langevin samples against held-out images. The last row tests the chains' starting images, as a control."
    columns = [MMD, P_VALUE, _SAMPLE_MEAN_STD, TEST_MEAN_STD, _TEMPERATURE, _ACCEPTANCE]
    result = StageResult(tables={name: Table(caption, columns, ("model",))})
    titles = []
    for ax, (model, prior) in zip(axes[1:], context.models.items(), strict=True):
        posterior = context.fit(prior, dataset)
        test = context.cache.call(_test_tensors, posterior, dataset.x_train, dataset.x_test, count, steps, seed)
        metrics = from_metrics_tensor(test["metrics"])
        values = {row.quantity: row.value for row in metrics}
        result.metrics += labelled(metrics, model=model, inference=context.inference, converged=is_converged(posterior))
        result.arrays[f"{model}_samples"] = test["samples"]
        draw_images(ax, test["samples"][:_SHOWN])
        spreads = f"mean σ {values[_SAMPLE_MEAN_STD]:.3f}, against {values[TEST_MEAN_STD]:.3f} on test images"
        titles.append(f"{prior.label}: {spreads}")
        if not is_converged(posterior):
            mark_unconverged(ax)
    result.metrics += from_metrics_tensor(test["control"])
    draw_images(axes[0], test["start"][:_SHOWN])
    set_titles(axes, ["training images, where the chains start", *titles])
    caption = "Each prior's most certain Langevin samples. White is 0 and black is 1."
    result.figures[name] = Picture(figure, caption, model_panels(axes, ["training images", *context.models]))
    return result
