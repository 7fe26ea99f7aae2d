"""One module for each kind of result. A stage takes a Context and returns a StageResult: see `common.stage`."""
