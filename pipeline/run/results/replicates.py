"""A run's metrics over its seeds, and over the networks that one seed trains."""

from dataclasses import asdict, dataclass

import pandas as pd

from pipeline.core.types import Metric
from pipeline.run.results.folder import LABELS, METRIC_COLUMNS

_NUMBERS = ["value", "spread", "low", "high", "error"]


@dataclass(frozen=True)
class Replicates:
    """`by_seed` has a row for each number of each seed and network. Its `row` is that of their mean in `means`.

    There, `spread` is the sd over networks; without any, the stage's own; and else the sd over seeds.
    """

    by_seed: pd.DataFrame
    means: pd.DataFrame

    @classmethod
    def of(cls, metrics: dict[int, list[Metric]]) -> "Replicates":
        columns = ["seed", "network", *METRIC_COLUMNS, "is_detail", "needs_convergence"]
        rows = [asdict(metric) | {"seed": seed} for seed, of_seed in metrics.items() for metric in of_seed]
        by_seed = pd.DataFrame(rows, columns=columns)
        by_seed = by_seed.astype(
            dict.fromkeys(_NUMBERS, float)
            | {"converged": bool, "is_detail": bool, "needs_convergence": bool, "network": "Int64"}
        )
        # Two stages may each give a number under the same labels.
        twin = by_seed.groupby(["seed", "network", *LABELS], dropna=False).cumcount().rename("twin")
        by_seed["row"] = by_seed.groupby([*LABELS, twin], sort=False).ngroup()
        has_converged_twin = by_seed.groupby("row")["converged"].transform("any")
        is_left_out = by_seed["needs_convergence"] & ~by_seed["converged"] & has_converged_twin
        groups = by_seed[~is_left_out].groupby("row")
        means = groups[[*LABELS, "is_detail"]].first().join(groups[_NUMBERS].mean()).join(groups["converged"].all())
        sd = groups["value"].std()
        means["has_stages_spread"] = means["spread"].notna()
        keeps_spread = means["has_stages_spread"] & (groups["network"].count() < 2)
        means["spread"] = sd.mask(keeps_spread, means["spread"])
        means["error"] = (sd / groups.size() ** 0.5).fillna(means["error"])
        return cls(by_seed, means.reset_index(drop=True))

    @property
    def seeds(self) -> int:
        return self.by_seed["seed"].nunique()

    @property
    def networks(self) -> int:
        """Of each seed."""
        return self.by_seed["network"].nunique()

    def samples(self) -> list[pd.DataFrame]:
        """What each seed, or each network of each seed, has for the rows of `means`. A row that it lacks has failed."""
        samples = []
        for _, rows in self.by_seed.groupby("seed"):
            is_shared = rows["network"].isna()
            networks = rows["network"].dropna().unique()
            parts = [rows[is_shared | rows["network"].eq(network)] for network in networks] or [rows]
            samples += [part.set_index("row").reindex(self.means.index) for part in parts]
        return samples

    def key(self, rows: pd.DataFrame) -> str:
        """What a caption must say of these rows of `means`."""
        if self.networks > 1:
            return f"Mean ± sd over {self.seeds * self.networks} trained networks."
        if self.seeds < 2:
            return ""
        if rows["has_stages_spread"].all() or rows["low"].notna().any():
            return f"All are means over {self.seeds} seeds."
        if rows["has_stages_spread"].any():
            return f"Mean ± sd over {self.seeds} seeds, if no other is named."
        return f"Mean ± sd over {self.seeds} seeds."
