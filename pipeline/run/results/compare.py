"""Two runs side by side: their settings, their numbers and their verdicts."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.run.migrations import saved_config
from pipeline.run.results.folder import LABELS
from pipeline.run.results.loaded import RunResult, load_run
from pipeline.support.text import flattened

_MOST_ROWS = 40
_ABSENT = "(absent)"
# Numbers this close differ by rounding alone.
_RELATIVE, _ABSOLUTE = 1e-9, 1e-12
# These keys decide no number.
_OF_CLAIMS = ("claims", "paper", "papers")


def _settings(run: RunResult) -> pd.Series:
    """A sweep saves no config of its own, so its overrides stand in."""
    record = run.record
    if (run.folder / "config.yaml").exists():
        config = flattened(saved_config(run.folder))
        values = {key: text for key, text in config.items() if key.partition(".")[0] not in _OF_CLAIMS}
    else:
        values = dict(word.partition("=")[::2] for word in record.overrides)
    groups = {group: choice for group, choice in record.choices.items() if choice and not group.startswith("hydra/")}
    data = {f"SHA-256 of {name}": digest[:12] for name, digest in record.data_hashes.items()}
    return pd.Series(groups | values | data | {"code": record.code_version}, dtype=object).rename_axis("setting")


def _paired(frames: list[pd.DataFrame], labels: list[str], column: str) -> pd.DataFrame:
    """The columns A and B by label. A label with one value in each run, such as its model, keeps no rows apart."""
    frames = [frame.reindex(columns=[*labels, column], fill_value="") for frame in frames]
    keys = [name for name in labels[:-1] if any(frame[name].nunique() > 1 for frame in frames)] + labels[-1:]
    # Two stages may each give a number under the same labels.
    sides = [frame.assign(twin=frame.groupby(keys).cumcount())[[*keys, "twin", column]] for frame in frames]
    order = pd.concat(sides)[[*keys, "twin"]].drop_duplicates()
    for name, side in zip("AB", sides, strict=True):
        order = order.merge(side.rename(columns={column: name}), "left", [*keys, "twin"])
    return order.drop(columns="twin")


def _cell(value: object) -> object:
    if pd.isna(value):
        return _ABSENT
    return f"{value:.6g}" if isinstance(value, float) else value


def _section(title: str, rows: pd.DataFrame, differs: pd.Series, show_all: bool) -> str:
    """The rows that differ, with those that both runs have first."""
    if rows.empty:
        return f"{title}: none."
    is_lone = rows[["A", "B"]].isna().sum(axis=1) == 1
    counts = {"differ": differs & ~is_lone, "are in one run alone": is_lone, "are the same": ~differs & ~is_lone}
    words = ", ".join(f"{is_counted.sum():,} {name}" for name, is_counted in counts.items() if is_counted.any())
    listed = rows if show_all else pd.concat([rows[differs & ~is_lone], rows[is_lone]])
    shown = listed if show_all else listed[:_MOST_ROWS]
    lines = [f"{title}: {words}."]
    if len(shown):
        lines.append(shown.map(_cell).to_markdown(index=False, tablefmt="simple", disable_numparse=True))
    if len(shown) < len(listed):
        lines.append(f"… and {len(listed) - len(shown):,} more; --all lists them.")
    return "\n".join(lines).rstrip()


def compare(first: Path, second: Path, *, show_all: bool = False) -> str:
    runs = [load_run(first), load_run(second)]
    parts = ["\n".join(f"{name}: {run.folder}\n   {run.record.command}" for name, run in zip("AB", runs, strict=True))]
    settings = pd.concat(map(_settings, runs), axis=1, keys=["A", "B"], sort=False).reset_index()
    parts.append(_section("Settings", settings, settings["A"] != settings["B"], show_all))

    numbers = _paired([run.metrics for run in runs], ["job", "experiment", *LABELS], "value")
    a, b = numbers["A"].astype(float), numbers["B"].astype(float)
    differs = pd.Series(~np.isclose(a, b, _RELATIVE, _ABSOLUTE, equal_nan=True))
    parts.append(_section("Numbers", numbers.assign(**{"B − A": b - a}), differs, show_all))

    verdicts = _paired([run.claims for run in runs], ["job", "experiment", "claim"], "verdict")
    parts.append(_section("Verdicts", verdicts, verdicts["A"] != verdicts["B"], show_all))
    if len(verdicts):
        tally = pd.DataFrame({name: verdicts[name].value_counts() for name in "AB"}).fillna(0).astype(int)
        parts.append(tally.rename_axis("verdict").to_markdown(tablefmt="simple"))
    return "\n\n".join(parts)
