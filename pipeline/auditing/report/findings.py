"""What an audit finds beside its comparison of methods."""

from dataclasses import dataclass, field

from pipeline.core.types import StageResult


@dataclass
class Findings(StageResult):
    """`warnings` about the rate belong high in the summary."""

    warnings: list[str] = field(default_factory=list)
