"""A scorer from outside the package."""

from dataclasses import dataclass

import pipeline as bo


@dataclass
class Box(bo.Scorer):
    """How far a row lies beyond the box between two quantiles of the training rows."""

    quantile: float = 0.1

    def learn(self, features, y, seed):
        return {"low": features.quantile(self.quantile, 0), "high": features.quantile(1 - self.quantile, 0)}

    def score(self, features):
        return (self.state["low"] - features).maximum(features - self.state["high"]).amax(1)
