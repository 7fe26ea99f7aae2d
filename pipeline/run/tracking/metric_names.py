"""The names under which MLflow gets a run's numbers."""

import pandas as pd

from pipeline.run.results.folder import LABELS


def named_metrics(means: pd.DataFrame) -> dict[str, list[float]]:
    """Each row under model/inference/setting/ood_set/metric, less the empty parts.

    A run of one model and method also has ood_set/metric, which the jobs of a sweep share. MLflow draws a
    column for each name, so details and the spread over seeds stay in the tables.
    """
    rows = means[~means["is_detail"]]
    rows = rows.assign(spread=rows["spread"].where(rows["has_stages_spread"]))
    is_single = len(rows[["model", "inference"]].drop_duplicates()) == 1
    series = {}
    for row in rows.to_dict("records"):
        name = "/".join(row[label] for label in LABELS if row[label])
        series[name] = [row["value"]]
        extras = ("spread", "low", "high", "published")
        series |= {f"{name}_{extra}": [row[extra]] for extra in extras if pd.notna(row[extra])}
        if is_single and not row["setting"]:
            series["/".join(filter(None, [row["ood_set"], row["metric"]]))] = [row["value"]]
    return series
