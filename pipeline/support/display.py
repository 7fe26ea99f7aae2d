"""Metrics, their labels and their numbers, as a reader sees them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_HEADINGS = {
    "auroc": "AUROC",
    "relative_auroc": "relative AUROC",
    "aupr": "AUPR",
    "fpr95_id_positive": "FPR@95, ID positive",
    "fpr95_ood_positive": "FPR@95, OOD positive",
    "fpr95_sd_over_runs": "sd of FPR@95 over prediction runs",
    "fpr95_by_floor": "FPR@95, ID positive",
    "nll_by_floor": "NLL",
    "test_mse": "test MSE",
    "bayes_risk": "Bayes risk",
    "kl": "KL",
    "bound": "PAC-Bayes bound",
    "nll": "NLL",
    "ece": "ECE",
    "ess": "ESS",
    "r_hat": "R-hat",
    "mmd": "MMD²",
    "p_value": "p-value",
    "control_p_value": "control's p-value",
    "selection_flagged": "selection, flagged",
    "noise_over_signal": "noise over prior variance",
    "lead": "lead of the default",
    "false_alarm_rate": "false alarms",
    "false_alarm_rate_latest": "false alarms, latest rows",
    "selection_auroc": "selection AUROC",
    "first_task_mse": "first task's MSE",
    "ood_set": "OOD set",
    "mean_std": "mean σ",
    "largest_std": "largest σ",
    "sample_mean_std": "mean σ of the samples",
    "test_mean_std": "mean σ on test inputs",
    "distance_from_reference": "distance from HMC's σ",
    "correlation_with_reference": "rank correlation with it",
    "gain_over_reference": "mean AUROC less HMC's",
    "auroc_gain_over_reference": "AUROC less HMC's",
    "nll_over_reference": "NLL less HMC's",
    "distance_floor": "its floor",
    "distance_beyond_floor": "distance less its floor",
    "rmse": "RMSE",
    "rmse_ratio": "RMSE over the held-out RMSE",
    "coverage": "coverage of the 90% interval",
    "gain_over_neighbour": "AUROC less the nearest neighbour's",
    "relative_gain_over_neighbour": "relative AUROC less the nearest neighbour's AUROC",
    "gain_over_control": "AUROC less the control's",
    "relative_gain_over_control": "relative AUROC less the control's AUROC",
    "bound_over_zero": "bound over the loss of predicting zero",
    "gain_over_first": "AUROC less the first prior's",
    "relative_gain": "relative AUROC less AUROC",
    "edge_std_ratio": "σ at the map's edge over its peak",
    "prior_std_ratio": "largest over smallest prior σ",
    "posterior_std_error": "relative error of σ",
    "std_at_gamma": "σ at γ",
    "std_at_delta": "σ at δ",
    "least_std_at_training_images": "least σ at α and β",
    "distance_to_training": "distance from γ to α",
    "remoteness_of_least_std": "remoteness of the least σ",
    "negative_beta_share": "share of negative β",
    "unexplained_share": "unexplained share of variance",
    "limit_confidence": "confidence far away",
    "far_less_near": "confidence far away less that on test inputs",
    "overconfidence_kept": "share of MAP's overconfidence",
    "unexplained_within_class": "unexplained share within a class",
    "probit_accuracy": "accuracy by the probit",
    "negative_variance_share": "share with a negative variance",
    "auroc_where_valid": "AUROC where the variance is valid",
    "distance_from_joint": "distance from joint training",
    "share_inside": "share within the support",
}
_OOD_SETS = {
    "split_mnist": "other digits",
    "fashion_mnist": "Fashion-MNIST",
    "mnist": "MNIST",
    "not_mnist": "notMNIST",
    "emnist": "EMNIST",
    "kmnist": "KMNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "svhn": "SVHN",
    "lsun": "LSUN",
    "uniform": "uniform noise",
    "far_away": "far-away noise",
    "held_out": "held-out",
    "mean": "mean of sets",
    "paper_mean": "mean of the paper's sets",
}


def heading(name: str) -> str:
    # A swept config key, such as model.weight_variance, stays as it is typed.
    return _HEADINGS.get(name, name if "." in name else name.replace("_", " "))


def set_name(name: str) -> str:
    return _OOD_SETS.get(name, name)


@dataclass(frozen=True)
class Labels:
    """`own` maps a column of the metrics, and then one of its values, to the words that a run has for it."""

    own: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def of(self, column: str, value: str) -> str:
        usual = set_name(value) if column == "ood_set" else value
        return self.own.get(column, {}).get(value, heading(value) if column == "metric" else usual)

    def in_row(self, column: str, row: Any) -> str:
        """A model may have other words under one method, as where that takes it at infinite width."""
        special = self.own.get(f"{column} under {row.get('inference')}", {})
        return special.get(row[column]) or self.of(column, row[column])


def is_percentage(metric: str) -> bool:
    return "accuracy" in metric or "fpr95" in metric or "flagged" in metric or metric.startswith("false_alarm_rate")


def last_place(metric: str, value: float) -> float:
    """The unit of the last digit that `number` shows, on the metric's own scale."""
    if is_percentage(metric):
        return 1e-4
    if abs(value) >= 100 or metric == "divergences":
        return 1
    return 10 ** math.floor(math.log10(abs(value))) if 0 < abs(value) < 0.0005 else 1e-3


def number(metric: str, value: float, beside: float | None = None) -> str:
    """A true minus sign is no formula to a spreadsheet. A spread has the digits of the value that it is `beside`."""
    place = last_place(metric, value if beside is None else beside)
    if is_percentage(metric):
        text = f"{100 * value:.2f}"
    else:
        text = f"{value:.0f}" if place == 1 else f"{value:.3f}" if place == 1e-3 else f"{value:.0e}"
    return (text.lstrip("-").removesuffix("e+00") if float(text) == 0 else text).replace("-", "−")


def with_spread(metric: str, value: float, spread: float) -> str:
    if 100 <= abs(value) < 10_000 and spread < 10:
        return f"{value:.1f} ± {spread:.1f}".replace("-", "−")
    return number(metric, value) + ("" if math.isnan(spread) else f" ± {number(metric, spread, value)}")
