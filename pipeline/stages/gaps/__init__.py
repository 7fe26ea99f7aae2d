"""Real tables with a gap: whether each prior and each approximation detects it, and what missing it costs."""

from pipeline.stages.gaps.methods import gap_methods
from pipeline.stages.gaps.priors import gap_priors

__all__ = ["gap_methods", "gap_priors"]
