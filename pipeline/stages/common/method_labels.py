"""What a reader sees for the names in the metrics' column `inference`."""

from functools import cache

from pipeline.core.naming import known_classes, presets_of
from pipeline.detection.scorers.scorer import Scorer, network_scorers
from pipeline.inference.method import InferenceMethod
from pipeline.support.display import Labels

# Rows that a stage works out itself, and that so have no class to give their label.
_ROWS_OF_STAGES = {
    "map": "MAP",
    "temperature": "temperature scaling",
    "ensemble": "deep ensemble",
    "gp_dscs": "GP + DSCS",
    "laplace_evidence": "Laplace, by evidence",
    "rgpr_input": "RGPR, input alone",
    "rgpr_noise": "RGPR, tuned with noise",
    "hmc_rgpr": "HMC + RGPR",
    "nuts_rgpr": "NUTS + RGPR",
    "exact_rgpr": "exact + RGPR",
}


@cache
def _method_labels() -> dict[str, str]:
    scorers = {name: make().label for name, make in (presets_of(Scorer) | network_scorers()).items()}
    methods = {kind.stable_name: vars(kind).get("label") for kind in known_classes(InferenceMethod)}
    return scorers | {name: label for name, label in methods.items() if isinstance(label, str)} | _ROWS_OF_STAGES


def usual_labels(own: dict[str, dict[str, str]] | None = None) -> Labels:
    """A run's `own` words, by column, take precedence."""
    own = own or {}
    return Labels(own | {"inference": _method_labels() | own.get("inference", {})})
