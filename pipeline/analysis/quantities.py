"""What the posteriors and the functions of this package measure. A stage declares what it alone measures."""

from pipeline.core.types import Quantity

_BY_NAME: dict[str, Quantity] = {}


def _shared(name: str, label: str = "", *, is_percentage: bool = False, is_count: bool = False) -> Quantity:
    _BY_NAME[name] = Quantity(name, label, is_percentage, is_count)
    return _BY_NAME[name]


def named(name: str) -> Quantity:
    """The quantity of this name, for a number that comes with its name alone. An unknown one is shown plainly."""
    return _BY_NAME.get(name) or Quantity(name)


# Detection
AUROC = _shared("auroc", "AUROC")
AUPR = _shared("aupr", "AUPR")
FPR95_ID_POSITIVE = _shared("fpr95_id_positive", "FPR@95, ID positive", is_percentage=True)
FPR95_OOD_POSITIVE = _shared("fpr95_ood_positive", "FPR@95, OOD positive", is_percentage=True)
FLAGGED = _shared("flagged", is_percentage=True)
FALSE_ALARM_RATE = _shared("false_alarm_rate", "false alarms", is_percentage=True)
LEAD = _shared("lead", "lead of the default")
GAIN_OVER_FIRST = _shared("gain_over_first", "AUROC less the first prior's")
GAIN_OVER_NEIGHBOUR = _shared("gain_over_neighbour", "AUROC less the nearest neighbour's")

# Predictions
TRAIN_ACCURACY = _shared("train_accuracy", is_percentage=True)
TEST_ACCURACY = _shared("test_accuracy", is_percentage=True)
PROBIT_ACCURACY = _shared("probit_accuracy", "accuracy by the probit", is_percentage=True)
TEST_MSE = _shared("test_mse", "test MSE")
NLL = _shared("nll", "NLL")
ECE = _shared("ece", "ECE")
CONFIDENCE = _shared("confidence")

# The reverse test
MMD = _shared("mmd", "MMD²")
P_VALUE = _shared("p_value", "p-value")
CONTROL_P_VALUE = _shared("control_p_value", "control's p-value")

# The PAC-Bayes bound
RISK = _shared("risk")
BAYES_RISK = _shared("bayes_risk", "Bayes risk")
KL = _shared("kl", "KL")
BOUND = _shared("bound", "PAC-Bayes bound")
LOG_EVIDENCE = _shared("log_evidence")

# The diagnostics of chains
R_HAT = _shared("r_hat", "R-hat")
ESS = _shared("ess", "ESS")
DIVERGENCES = _shared("divergences", is_count=True)
