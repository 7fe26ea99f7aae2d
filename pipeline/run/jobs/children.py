"""What a reproduction or a sweep takes from the runs under it."""

from collections import defaultdict

import pandas as pd

from pipeline.run.jobs.lifecycle import Run
from pipeline.run.results.folder import Record, read_frame
from pipeline.run.results.verdicts import COLUMNS


def gather(run: Run, name: str, labels: dict[str, dict[str, str]]) -> pd.DataFrame:
    """The children's files of this name as one frame. `labels` maps each child to the columns that mark it."""
    frames = []
    for child, marks in labels.items():
        frame = read_frame(run.folder / child / name)
        if len(frame):
            other_columns = [column for column in frame if column not in marks]
            frames.append(frame.assign(**marks)[[*marks, *other_columns]])
    if frames:
        return pd.concat(frames, ignore_index=True)
    return pd.DataFrame(columns=COLUMNS if name == "claims.csv" else [])


def _data_hashes(children: dict[str, Record], *, is_sweep: bool) -> dict[str, str]:
    """Where the children had several versions of a data set, each one's name says whose it was."""
    readers: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, child in children.items():
        # A sweep's child goes by "job NUMBER SETTINGS".
        short_name = name.removeprefix("job ").partition(" ")[0]
        for data, data_hash in child.data_hashes.items():
            readers[data][data_hash].append(short_name)
    of = "of job" if is_sweep else "of"
    hashes = {}
    for data, versions in readers.items():
        for data_hash, names in versions.items():
            label = f"{data} {of} {', '.join(names)}" if len(versions) > 1 else data
            hashes[label] = data_hash
    return hashes


def absorb(record: Record, children: dict[str, Record]) -> None:
    """A parent rests on all its children's data, and fails if one of them did or if all were skipped."""
    record.embedded_sample |= any(child.embedded_sample for child in children.values())
    record.data_hashes |= _data_hashes(children, is_sweep=record.kind == "sweep")
    record.notes += [f"{name} skipped: {child.error}" for name, child in children.items() if child.is_skipped]
    if children and all(child.is_skipped for child in children.values()):
        record.error = "every run was skipped"
    failures = [f"{name} failed: {child.failure}" for name, child in children.items() if child.failure]
    if failures:
        record.error = f"{len(failures)} of {len(children)} runs failed"
        record.notes += failures
