"""A run's metrics over its seeds, and over the networks that one seed trains."""

from dataclasses import asdict, dataclass

import pandas as pd

from pipeline.core.types import Metric
from pipeline.run.results.folder import LABELS, METRIC_COLUMNS

_NUMBERS = ["value", "spread", "low", "high", "error"]


@dataclass(frozen=True)
class Replicates:
    """`each` has a row for each number of each seed and network. Its `row` is that of their mean in `means`.

    There, `spread` is the sd over networks; without any, the stage's own; and else the sd over seeds.
    """

    each: pd.DataFrame
    means: pd.DataFrame

    @classmethod
    def of(cls, metrics: dict[int, list[Metric]]) -> "Replicates":
        columns = ["seed", "network", *METRIC_COLUMNS, "is_detail"]
        each = pd.DataFrame(
            [asdict(row) | {"seed": seed} for seed, own in metrics.items() for row in own], columns=columns
        )
        each = each.astype(dict.fromkeys(_NUMBERS, float) | {"converged": bool, "is_detail": bool, "network": "Int64"})
        # Two stages may each give a number under the same labels.
        twin = each.groupby(["seed", "network", *LABELS], dropna=False).cumcount().rename("twin")
        each["row"] = each.groupby([*LABELS, twin], sort=False).ngroup()
        groups = each.groupby("row")
        means = groups[[*LABELS, "is_detail"]].first().join(groups[_NUMBERS].mean()).join(groups["converged"].all())
        sd, means["has_own_spread"] = groups["value"].std(), means["spread"].notna()
        means["spread"] = sd.mask(means["has_own_spread"] & (groups["network"].count() < 2), means["spread"])
        means["error"] = (sd / groups.size() ** 0.5).fillna(means["error"])
        return cls(each, means.reset_index(drop=True))

    @property
    def seeds(self) -> int:
        return self.each["seed"].nunique()

    @property
    def networks(self) -> int:
        """Of each seed."""
        return self.each["network"].nunique()

    def samples(self) -> list[pd.DataFrame]:
        """What each seed, or each network of each seed, has for the rows of `means`. A row that it lacks has failed."""
        samples = []
        for _, own in self.each.groupby("seed"):
            shared = own["network"].isna()
            for network in own["network"].dropna().unique() if not shared.all() else [-1]:
                samples.append(own[shared | own["network"].eq(network)].set_index("row").reindex(self.means.index))
        return samples

    def key(self, rows: pd.DataFrame) -> str:
        """What a caption must say of these rows of `means`."""
        if self.networks > 1:
            return f"Mean ± sd over {self.seeds * self.networks} trained networks."
        if self.seeds < 2:
            return ""
        if rows["has_own_spread"].all() or rows["low"].notna().any():
            return f"All are means over {self.seeds} seeds."
        return f"Mean ± sd over {self.seeds} seeds" + (
            ", if no other is named." if rows["has_own_spread"].any() else "."
        )
