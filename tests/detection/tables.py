"""Kinds of table. Each takes a generator and a number of rows, and gives fresh rows of the same kind."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def numbers(random, rows, columns=3):
    return pd.DataFrame(random.normal(size=(rows, columns))).rename(
        columns=lambda at: "abcdefgh"[at % 8] * (1 + at // 8)
    )


def long_tailed(random, rows):
    cities = [f"c{rank}" for rank in random.zipf(1.5, rows)]
    return numbers(random, rows).assign(city=cities, paid=random.choice(["cash", "card"], rows))


def unruly(random, rows):
    gaps = np.where(random.random(rows) < 0.5, np.nan, random.normal(size=rows))
    columns = {"wild": random.standard_cauchy(rows), "count": random.poisson(2, rows), "gaps": gaps}
    return pd.DataFrame(columns | {"rank": random.zipf(1.5, rows).astype(float)})


def related(random, rows):
    x = numbers(random, rows, 4)
    return x.assign(b=x["a"] + 0.1 * x["b"], d=x["c"] ** 2 + 0.1 * x["d"], side=np.where(x["a"] > 0, "left", "right"))


def on_presets(random, rows, presets=10, scale=1):
    """Independent rows, 30% of which are the same few."""
    x, fixed = numbers(random, rows), scale * numbers(np.random.default_rng(7), presets).to_numpy()
    is_preset = random.random(rows) < 0.3
    x.loc[is_preset] = fixed[random.integers(presets, size=is_preset.sum())]
    return x


def copied(random, rows, most=4):
    x = numbers(random, rows)
    return x.loc[x.index.repeat(random.integers(1, most + 1, rows))[:rows]].reset_index(drop=True)


def subjects(random, rows, size=10):
    """Rows of one subject lie close together."""
    count = -(-rows // size)
    which = np.arange(rows) // size
    x = numbers(random, count, 4).iloc[which].reset_index(drop=True) + 0.15 * numbers(random, rows, 4)
    return x.assign(subject=[f"s{number}" for number in random.integers(10**9, size=count)[which]])


def series(random, rows, memory=0.9):
    """Stationary, and slow. Each call starts afresh, as a much later stretch would."""
    shocks = random.normal(size=(rows + 500, 4)) * np.sqrt(1 - memory**2)
    x = pd.DataFrame(lfilter([1], [1, -memory], shocks, axis=0)[500:], columns=list("abcd"))
    return x.assign(when=pd.date_range("2024-01-01", periods=rows, freq="h"))


INDEPENDENT = {
    "normal": numbers,
    "one column": lambda random, rows: numbers(random, rows, 1),
    "wide": lambda random, rows: numbers(random, rows, 40),
    "long-tailed": long_tailed,
    "tied": lambda random, rows: pd.DataFrame(random.poisson(0.7, (rows, 3))),
    "skewed": lambda random, rows: np.exp(2 * numbers(random, rows)),
    "sparse": lambda random, rows: numbers(random, rows, 8) * (random.random((rows, 8)) < 0.02),
    "unruly": unruly,
    "related": related,
    "bits": lambda random, rows: pd.DataFrame(random.random((rows, 10)) < 0.2),
    "categories": lambda random, rows: pd.DataFrame(
        random.choice(list("vwxyz"), (rows, 4), p=[0.5, 0.3, 0.1, 0.07, 0.03])
    ),
    "rounded": lambda random, rows: numbers(random, rows).round(1),
    "shares": lambda random, rows: pd.DataFrame(random.dirichlet([0.5] * 4, rows)),
    "clusters": lambda random, rows: (
        numbers(random, rows) * 0.1 + random.choice([0, 5, 50], (rows, 1), p=[0.8, 0.17, 0.03])
    ),
}
REPEATED = {
    "presets": on_presets,
    "outlying presets": lambda random, rows: on_presets(random, rows, scale=4),
    "many presets": lambda random, rows: on_presets(random, rows, presets=40),
    "copies": copied,
}
GROUPED = {"subjects": subjects, "pairs": lambda random, rows: subjects(random, rows, 2)}
TIMED = {"series": series, "slow series": lambda random, rows: series(random, rows, 0.98)}
# Each with the arguments that `fit` needs for it.
KINDS = {name: (make, {}) for name, make in (INDEPENDENT | REPEATED).items()}
KINDS |= {name: (make, {"groups": "subject"}) for name, make in GROUPED.items()}
KINDS |= {name: (make, {"time": "when"}) for name, make in TIMED.items()}
