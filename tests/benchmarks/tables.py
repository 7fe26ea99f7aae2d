"""The made-up table that several benchmarks share."""

import numpy as np
import pandas as pd


def rows_and_target(count):
    x = np.random.default_rng(0).normal(size=(count, 10))
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2]
    return pd.DataFrame(x, columns=list("abcdefghij")), y
