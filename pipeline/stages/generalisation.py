"""PAC-Bayes bounds, evidence and test error, averaged over fresh data sets."""

from dataclasses import asdict

from pipeline.analysis.pac import pac_bayes
from pipeline.errors import InputError
from pipeline.inference.gp.exact import exact_gp
from pipeline.stages.common.context import Context
from pipeline.stages.common.evaluation import labelled, quality_metrics, quality_rows, repeated, rows, summarise
from pipeline.types import StageResult, Table


def generalisation(context: Context, repeats: int, delta: float, beta: float, name: str) -> StageResult:
    if not context.method().is_exact:
        raise InputError("the PAC-Bayes bound needs inference=exact, whose KL has a closed form")
    metrics = []
    for dataset in repeated(context, "seed", repeats):
        for model in context.models:
            posterior = exact_gp(context.model(model), dataset.x_train, dataset.y_train, context.likelihood)
            bound = pac_bayes(posterior, delta=delta, beta=beta)
            found = rows(asdict(bound) | {"log_evidence": posterior.log_evidence})
            found += quality_rows(dataset, posterior.predict(dataset.x_train), posterior.predict(dataset.x_test))
            metrics += labelled(found, model=model, inference="exact")
    caption = f"The PAC-Bayes bound (δ = {delta}, β = {beta}) and its parts: mean ± sd of {repeats} data sets."
    columns = ["risk", "bayes_risk", "kl", "bound", "log_evidence", quality_metrics(dataset)[-1]]
    return StageResult(summarise(metrics), {name: Table(caption, columns, ("model",))})
