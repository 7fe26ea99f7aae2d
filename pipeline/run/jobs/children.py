"""What a reproduction or a sweep takes from the runs under it."""

from collections import defaultdict

import pandas as pd

from pipeline.run.jobs.lifecycle import Run
from pipeline.run.results.folder import Record, read_frame
from pipeline.run.results.verdicts import COLUMNS


def gather(run: Run, name: str, labels: dict[str, dict[str, str]]) -> pd.DataFrame:
    """The children's files of this name as one frame. `labels` maps each child to the columns that mark it."""
    frames = {child: read_frame(run.folder / child / name) for child in labels}
    marked = [
        frame.assign(**labels[child])[list(labels[child] | dict.fromkeys(frame))]
        for child, frame in frames.items()
        if len(frame)
    ]
    return (
        pd.concat(marked, ignore_index=True)
        if marked
        else pd.DataFrame(columns=COLUMNS if name == "claims.csv" else [])
    )


def absorb(record: Record, children: dict[str, Record]) -> None:
    """A parent rests on all its children's data, and fails if one of them did or if all were skipped."""
    users: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, child in children.items():
        record.embedded_sample |= child.embedded_sample
        for data, content in child.data_hashes.items():
            users[data][content].append(name.removeprefix("job ").partition(" ")[0])
    for data, versions in users.items():
        for content, names in versions.items():
            whose = f" of {'job ' * (record.kind == 'sweep')}{', '.join(names)}" if len(versions) > 1 else ""
            record.data_hashes[data + whose] = content
    record.notes += [f"{name} skipped: {child.error}" for name, child in children.items() if child.is_skipped]
    if children and all(child.is_skipped for child in children.values()):
        record.error = "every run was skipped"
    if failed := [name for name, child in children.items() if child.failure]:
        record.error = f"{len(failed)} of {len(children)} runs failed"
        record.notes += [f"{name} failed: {children[name].failure}" for name in failed]
