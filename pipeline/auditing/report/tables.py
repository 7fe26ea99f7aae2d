"""The tables of an audit."""

from collections.abc import Iterable

from pipeline.auditing.quantities import NOISE_OVER_SIGNAL
from pipeline.core.types import Table

_BY_METHOD = ("model", "inference")


def audit_tables(hyperparameters: Iterable[str]) -> dict[str, Table]:
    return {
        "flagged": Table(
            "The share of each OOD set that each method flags as a detector, guards included, with its 95% interval.",
            ["flagged"],
            _BY_METHOD,
        ),
        "audit": Table(
            "AUROC of each method's own score with its 95% bootstrap interval, beside the quality of the predictions.",
            ["auroc", "test_accuracy", "test_mse"],
            _BY_METHOD,
        ),
        "detection": Table(
            "All OOD metrics.", ["auroc", "aupr", "fpr95_id_positive", "fpr95_ood_positive"], ("ood_set", *_BY_METHOD)
        ),
        "choice": Table(
            "Means over the OOD sets on the selection rows, and the share of in-distribution report rows that is "
            "flagged. For the saved method, also that of the latest rows.",
            ["selection_flagged", "selection_auroc", "false_alarm_rate", "false_alarm_rate_latest"],
            _BY_METHOD,
        ),
        "reverse_test": Table(
            "The reverse test. A small p-value beside a large control means: certain about inputs unlike the data.",
            ["mmd", "p_value", "control_p_value"],
            _BY_METHOD,
        ),
        "hyperparameters": Table(
            "Hyperparameters, for scaled inputs. Each kernel has a scale of its own, and so has its noise variance. "
            "Compare the noise over the prior variance, which is the kernel's mean value at the training inputs.",
            [NOISE_OVER_SIGNAL.name, *hyperparameters],
            _BY_METHOD,
        ),
    }
