"""What a sweep needs where Optuna chooses its jobs: each job's objective, and the best of them."""

import math
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from omegaconf import DictConfig, read_write

from pipeline.run.jobs.source_code import digest
from pipeline.run.overrides import override_key
from pipeline.run.results.folder import LABELS, read_frame
from pipeline.run.tracking.store import without_passwords
from pipeline.support.errors import InputError
from pipeline.support.text import listed


def objective_value(metrics: pd.DataFrame, objective: str) -> float:
    """The one number whose name, model/inference/setting/ood_set/metric less the empty parts, ends as `objective`."""
    names = metrics[list(LABELS)].apply(lambda labels: "/".join(filter(None, labels)), axis=1)
    is_match = (names == objective) | names.str.endswith(f"/{objective}")
    matches = list(names[is_match].unique())
    if not matches:
        raise InputError(f"objective={objective} names no metric of this run, which has {listed(list(names), 12)}")
    if len(matches) > 1:
        raise InputError(f"objective={objective} names several metrics; choose one of {listed(matches, 12)}")
    return float(metrics["value"][is_match].iloc[0])


def job_objective(folder: Path, objective: str) -> float:
    """NaN for a job without results."""
    file = folder / "metrics.csv"
    return objective_value(read_frame(file), objective) if file.exists() else math.nan


def prepare_storage(sweeper: DictConfig, overrides: list[str]) -> None:
    """Let a search go on from its `storage`. Without a name, the study is that of the same overrides."""
    import optuna
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from sqlalchemy import create_engine
    from sqlalchemy.exc import SQLAlchemyError

    if sweeper.study_name is None:
        deciding = [word for word in overrides if not word.startswith("hydra.") and override_key(word) != "track"]
        with read_write(sweeper):
            sweeper.study_name = f"bayes-ood-{digest(sorted(deciding))[:12]}"
    # Hydra's sweeper needs Optuna 2, which stamps a new database with its version and never commits that.
    revisions = ScriptDirectory(str(Path(optuna.__file__).parent / "storages/_rdb/alembic"))
    try:
        with create_engine(sweeper.storage).begin() as connection:
            context = MigrationContext.configure(connection)
            if context.get_current_revision() is None:
                context.stamp(revisions, "head")
    except (SQLAlchemyError, ImportError) as error:
        address = without_passwords(str(sweeper.storage))
        raise InputError(
            f"hydra.sweeper.storage={address} cannot be opened ({type(error).__name__}); give a database's address, "
            "such as sqlite:///search.db"
        ) from None


@dataclass(frozen=True)
class Search:
    objective: str
    direction: str
    trials: int
    is_stored: bool = False

    @classmethod
    def of(cls, sweeper: DictConfig, objective: object) -> "Search | None":
        """None for a plain sweep."""
        if not sweeper._target_.endswith(".OptunaSweeper"):
            if objective is not None:
                raise InputError("objective is for a search; add hydra/sweeper=optuna")
            return None
        if not isinstance(objective, str):
            raise InputError("a search needs the name of a metric, as in objective=between/auroc")
        direction = getattr(sweeper.direction, "name", sweeper.direction)
        if direction not in ("minimize", "maximize"):
            raise InputError(f"hydra.sweeper.direction must be minimize or maximize, not {direction}")
        return cls(objective, direction, sweeper.n_trials, sweeper.storage is not None)

    def trial_value(self, folder: Path) -> float:
        """What Optuna hears of this job. NaN would stop it, so a failure counts as the worst value."""
        value = job_objective(folder, self.objective)
        if not math.isnan(value):
            return value
        return math.inf if self.direction == "minimize" else -math.inf

    def summary(self, objectives: dict[str, float]) -> str:
        """From each trial's settings, as text, and its objective."""
        values = {settings: value for settings, value in objectives.items() if not math.isnan(value)}
        if not values:
            return ""
        if self.direction == "maximize":
            best = max(values, key=values.__getitem__)
            word, other = "highest", "minimize"
        else:
            best = min(values, key=values.__getitem__)
            word, other = "lowest", "maximize"
        earlier = " That is among this run's trials; optimization_results.yaml has the best of all that are stored."
        return (
            f"The search sought the {word} {self.objective} (hydra.sweeper.direction={other} turns that round), and "
            f"found {values[best]:.4g} with {best}. Being the best of many, that is optimistic: run it on other seeds."
            + (earlier if self.is_stored else "")
        )
