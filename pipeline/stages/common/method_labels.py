"""The labels of the inference methods and the scorers, which their classes give."""

from functools import cache

from pipeline.core.naming import known_classes, presets_of
from pipeline.detection.scorers.scorer import Scorer, network_scorers
from pipeline.inference.method import InferenceMethod
from pipeline.stages.common.labels import Labels

# Rows that no class gives. A sweep's table and the claims of a skipped experiment name them, where no stage can.
_ROWS_WITHOUT_A_CLASS = {
    "map": "MAP",
    "temperature": "temperature scaling",
    "ensemble": "deep ensemble",
    "gp_dscs": "GP + DSCS",
    "laplace_evidence": "Laplace, by evidence",
    "laplace_noise": "Laplace, tuned with noise",
    "laplace_released": "Laplace, as released",
    "rgpr_released": "RGPR, as released for NLL",
    "rgpr_noise_released": "RGPR, as released for noise",
    "rgpr_input": "RGPR, input alone",
    "rgpr_noise": "RGPR, tuned with noise",
    "hmc_rgpr": "HMC + RGPR",
    "nuts_rgpr": "NUTS + RGPR",
    "exact_rgpr": "exact + RGPR",
}


@cache
def _method_labels() -> dict[str, str]:
    scorers = presets_of(Scorer) | network_scorers()
    labels = {name: make().label for name, make in scorers.items()}
    for method in known_classes(InferenceMethod):
        # Where it is a property, it depends on the method's options.
        label = vars(method).get("label")
        if isinstance(label, str):
            labels[method.stable_name] = label
    return labels | _ROWS_WITHOUT_A_CLASS


def usual_labels() -> Labels:
    """What can be said before any stage has run."""
    return Labels({"inference": _method_labels()})
