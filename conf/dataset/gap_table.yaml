_target_: pipeline.datasets.gaps.gap_table
path: ???
target: ???
# Its middle third is left out. Null takes the first that has a gap, and in experiment=gap_splits each in turn.
column: null
train_size: 300
# Of the held-out rows, and of the gap's.
test_size: 500
seed: ${seed}
# These are as in dataset=table.
ignore: []
keep: []
categorical: []
not_missing: []
decimal: null
delimiter: null
encoding: null
sheet: null
header_row: null
