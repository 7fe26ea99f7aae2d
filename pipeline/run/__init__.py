"""Run what the command runs, and return the results.

Parameters
----------
*overrides : str
    The words that follow `bayes-ood` on the command line, one an argument and without the shell's quotes, such as
    "model=relu". "reproduce", "-m" for a sweep, and "--config-dir" work too.
track : bool
    Whether to log the run to MLflow. Its folder is written in any case.

Returns
-------
RunResult
    `metrics` and `claims` as DataFrames, `tables` and `figures` by name, and the `folder`. A notebook shows them all.

Raises
------
InputError
    If the overrides or the data are refused. Any other error of an experiment is raised as it is.
RuntimeError
    If a part of a sweep or a reproduction has failed. `load_run` reads the parts that have finished.

Examples
--------
>>> result = bo.run("dataset=rings", "model=cosine", "stage.grid=21", track=False)
>>> result.tables["detection"]["ood_set"].tolist()
['centre', 'between', 'outside']
>>> result.figures["map"].name
'map.png'
"""

# `pipeline.run` is both the public function and the package behind it, whose paths saved models and configs name.
# So the package can be called.

import sys
from pathlib import PurePath
from types import ModuleType
from typing import TYPE_CHECKING

from pipeline.support.errors import InputError

if TYPE_CHECKING:
    from pipeline.run.results.loaded import RunResult


class _CallablePackage(ModuleType):
    def __call__(self, *overrides: str, track: bool = True) -> "RunResult":
        from pipeline.run.execute import execute
        from pipeline.run.results.loaded import load_run

        for override in overrides:
            if not isinstance(override, str | PurePath):
                raise InputError(f'each override must be text, such as "seed=1", not {override!r}')
        words = [str(override) for override in overrides]
        try:
            run = execute(words if track else [*words, "track=false"])
        except SystemExit as stop:
            raise InputError(f"nothing has run: see above what was made of {' '.join(words)}") from stop
        if run is None:
            raise InputError("nothing has run, as these options only print")
        if run.error:
            raise run.error
        if run.record.failure:
            headline = f"{run.record.failure}; load_run({str(run.folder)!r}) reads the rest."
            causes = [note for note in run.record.notes if " failed: " in note or " skipped: " in note]
            raise RuntimeError("\n".join([headline, *causes]))
        return load_run(run.folder)


sys.modules[__name__].__class__ = _CallablePackage
