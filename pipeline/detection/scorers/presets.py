"""The scorers that users ask for by name."""

from dataclasses import replace
from typing import Any

from pipeline.core.naming import presets_of
from pipeline.detection.scorers.scorer import Scorer, network_scorers
from pipeline.support.errors import require_choice


def default_for(scaling: str) -> str:
    """For a table. Where all features share a scale, as pixels do, their geometry is the one to trust."""
    return "views" if scaling == "column" else "local"


def default_scorer(scaling: str) -> Scorer:
    return presets_of(Scorer)[default_for(scaling)]()


def network_scorer(name: str) -> Scorer:
    require_choice("scorer", name, network_scorers())
    return network_scorers()[name]()


def has_neighbours(scorer: Any) -> bool:
    """Whether it has, or a scorer in it."""
    return hasattr(scorer, "neighbours") or (hasattr(scorer, "inner") and has_neighbours(scorer.inner))


def with_neighbours(scorer: Any, neighbours: int | None) -> Scorer:
    if neighbours is None or not has_neighbours(scorer):
        return scorer
    if hasattr(scorer, "neighbours"):
        return replace(scorer, neighbours=neighbours)
    return replace(scorer, inner=with_neighbours(scorer.inner, neighbours))
