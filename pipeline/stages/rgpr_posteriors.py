"""RGPR on top of any posterior of a binary classifier, and what it does to the confidence far away."""

from pipeline.analysis.far_confidence import SCALES
from pipeline.analysis.quantities import PROBIT_ACCURACY
from pipeline.core.types import Picture, StageResult, Table
from pipeline.inference.trained.rgpr import rgpr
from pipeline.plots.grid import draw_line, panel_grid, set_titles, shared_legend, wrapped
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import is_converged, rows
from pipeline.stages.common.scale_curves import LIMIT
from pipeline.support.errors import MismatchError

_RAYS = 100


def rgpr_posteriors(context: Context, residual_variance: float, name: str) -> StageResult:
    """Each of the run's inference methods gets a panel. RGPR reads the input alone."""
    model, prior = context.only_model()
    dataset = context.dataset()
    if not dataset.has_labels or context.likelihood.noise_variance is not None:
        raise MismatchError("this stage needs two classes; use dataset=gmm likelihood=bernoulli")
    figure, axes = panel_grid(wrapped(len(context.inferences), 3), (4.2, 3.2))
    about = "Mean confidence at α = 1e12, and accuracy on test inputs, both by the probit."
    result = StageResult(tables={name: Table(about, [LIMIT, PROBIT_ACCURACY], ("inference", "setting"))})
    for ax, inference in zip(axes, context.inferences, strict=True):
        posterior = context.fit(prior, dataset, inference)
        for index, (setting, variance) in enumerate({"alone": 0.0, "with RGPR": residual_variance}.items()):
            fit = rgpr(posterior, dataset.x_train, layers="input", variances=variance)
            curve = [float(fit.probabilities(scale * dataset.x_test[:_RAYS]).amax(1).mean()) for scale in SCALES]
            hits = fit.probabilities(dataset.x_test).argmax(1) == (dataset.y_test > 0)
            values = {LIMIT: curve[-1], PROBIT_ACCURACY: hits.double().mean()}
            result.metrics += rows(
                values, model=model, inference=inference, setting=setting, converged=is_converged(posterior)
            )
            draw_line(ax, index, SCALES, curve, setting)
        ax.axhline(0.5, color="black", linestyle=":", label="uniform")
        ax.set(xscale="log", xlabel="scale α of the test inputs", ylabel="mean confidence (probit)", ylim=(0.45, 1.02))
    set_titles(axes, [method.label for method in context.inferences.values()])
    shared_legend(figure)
    panels = {ax: {"inference": inference} for ax, inference in zip(axes, context.inferences, strict=True)}
    result.figures[name] = Picture(figure, "Confidence at αx under other posteriors, without and with RGPR.", panels)
    return result
