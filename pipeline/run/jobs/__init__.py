"""From a config to finished runs: plans, the cache, reproductions and sweeps."""

from importlib import import_module

from pipeline.support.memory import lasting_objects

# Here, so that it holds for the command and for each worker process alike.
with lasting_objects():
    import_module("pipeline.run.jobs.experiment")
