"""Held-out rows, changed in the ways that data really go wrong."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pipeline.inputs.tables.schema import is_numeric
from pipeline.inputs.tables.spread import spread_of

DESCRIPTIONS = {
    "synthetic near": "noise of 1 sd in every number, and half the categories redrawn",
    "synthetic far": "noise of 5 sd, and all categories redrawn",
    "one column shifted": "one number moved by 8 sd",
    "changed unit": "one number times 1,000",
    "smaller unit": "one number over 1,000, in a column that is never near zero",
    "flipped sign": "one number negated, in a column of one sign",
    "zeros": "all numbers zero",
    "far rows": "all numbers 1,000 times as far from their mean",
}


class Shifts:
    """A change that would leave a row ordinary is not made, such as a sign in a column that has both."""

    def __init__(self, train: pd.DataFrame, random: np.random.Generator) -> None:
        numbers = {name: values.to_numpy(float) for name, values in train.items() if is_numeric(values)}
        spreads = {name: spread_of(str(name), values) for name, values in numbers.items()}
        varying = {name: spread for name, spread in spreads.items() if spread.sd}
        self.random = random
        self.names = list(varying)
        self.categories = {name: train[name].unique() for name in train if name not in numbers}
        facts = [(spread.centre, spread.sd, spread.low, spread.high) for spread in varying.values()]
        self.centre, self.sd, self.low, self.high = np.reshape(facts, (-1, 4)).T

    def _numbers(self, x: pd.DataFrame) -> np.ndarray:
        return x[self.names].to_numpy(float, copy=True)

    def _with(self, x: pd.DataFrame, numbers: np.ndarray) -> pd.DataFrame:
        return pd.concat([x.drop(columns=self.names), pd.DataFrame(numbers, x.index, self.names)], axis=1)

    def _noisy(self, x: pd.DataFrame, strength: float) -> pd.DataFrame:
        numbers = self._numbers(x)
        x = self._with(x, numbers + strength * self.sd * self.random.standard_normal(numbers.shape))
        for name, labels in self.categories.items():
            is_redrawn = self.random.random(len(x)) < strength / 2
            x[name] = x[name].astype(object).mask(is_redrawn, self.random.choice(labels, len(x)))
        return x

    def _one_cell(
        self, x: pd.DataFrame, change: Callable[[np.ndarray], np.ndarray], among: object, sds: float = 1
    ) -> pd.DataFrame:
        """In each row, a random one of the cells that the change moves by this many `sds` or more."""
        numbers = self._numbers(x)
        changed = change(numbers)
        is_eligible = among & (np.abs(changed - numbers) >= sds * self.sd)
        rows = np.flatnonzero(is_eligible.any(1))
        chosen = (is_eligible * self.random.random(is_eligible.shape))[rows].argmax(1)
        numbers[rows, chosen] = changed[rows, chosen]
        return self._with(x, numbers).iloc[rows]

    def of(self, x: pd.DataFrame) -> dict[str, pd.DataFrame]:
        sets = {"synthetic near": self._noisy(x, 1), "synthetic far": self._noisy(x, 5)}
        if not self.names:
            return sets
        signs = self.random.choice([-1, 1], (len(x), 1))
        has_one_sign = self.low * self.high >= 0
        sets["one column shifted"] = self._one_cell(x, lambda values: values + 8 * signs * self.sd, True)
        sets["changed unit"] = self._one_cell(x, lambda values: 1000 * values, True)
        sets["flipped sign"] = self._one_cell(x, np.negative, has_one_sign)
        # Zeros are ordinary where they lie about as near to the mean as most rows do.
        if np.linalg.norm(self.centre / self.sd) > 3:
            sets["zeros"] = self._with(x, 0 * self._numbers(x))
        sets["far rows"] = self._with(x, self.centre + 1000 * (self._numbers(x) - self.centre))
        smallest = np.minimum(np.abs(self.low), np.abs(self.high)) * (self.low * self.high > 0)
        is_too_small = np.abs(self._numbers(x)) / 1000 < smallest
        return sets | {"smaller unit": self._one_cell(x, lambda values: values / 1000, is_too_small, 0)}
