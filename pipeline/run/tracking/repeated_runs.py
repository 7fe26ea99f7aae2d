"""Take an interrupted sweep's or reproduction's runs out of MLflow's view, once its command has repeated them.

MLflow only marks a run as deleted, and their folders stay.
"""

from typing import Any

_MOST_RUNS = 50_000


def _command_and_code(run: Any) -> tuple[str | None, ...]:
    return tuple(map(run.data.tags.get, ("command", "code_version")))


def _data(run: Any) -> dict[str, str]:
    return {name: value for name, value in run.data.tags.items() if name.startswith("data.")}


def _replaces(later: Any, earlier: Any) -> bool:
    """A finished run gives way only to one that has finished on the same data."""
    if _command_and_code(later) != _command_and_code(earlier):
        return False
    return earlier.info.status != "FINISHED" or (later.info.status == "FINISHED" and _data(later) == _data(earlier))


def delete_repeated_runs(client: Any, parent_id: str) -> None:
    """The earlier parent goes too, unless some of its jobs have not been repeated."""
    parent = client.get_run(parent_id)

    def search(condition: str) -> list[Any]:
        return client.search_runs([parent.info.experiment_id], condition, max_results=_MOST_RUNS)

    def children(run: Any) -> list[Any]:
        return search(f"tags.`mlflow.parentRunId` = '{run.info.run_id}'")

    for interrupted in search("attributes.status = 'KILLED'"):
        if _command_and_code(interrupted) != _command_and_code(parent):
            continue
        jobs, earlier_jobs = children(parent), children(interrupted)
        repeated = [earlier for earlier in earlier_jobs if any(_replaces(job, earlier) for job in jobs)]
        for run in [*repeated, interrupted] if len(repeated) == len(earlier_jobs) else repeated:
            client.delete_run(run.info.run_id)
