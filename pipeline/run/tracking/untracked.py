"""A run that MLflow hears nothing of, and that so need not import it."""

from pathlib import Path
from typing import Any


class Untracked:
    run_id = None
    problem = ""

    def log_parameters(self, config: dict[str, Any]) -> None: ...

    def log_tags(self, tags: dict[str, Any]) -> None: ...

    def log_series(self, series: dict[str, list[float]]) -> None: ...

    def log_files(self, folder: Path, paths: list[Path]) -> None: ...

    def close_dead_runs(self) -> None: ...

    def close(self, status: str) -> None: ...
