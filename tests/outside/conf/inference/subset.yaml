_target_: tests.outside.subset.Subset
rows: 10
