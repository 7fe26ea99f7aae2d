_target_: pipeline.datasets.gaps.uci
root: ${paths.data}
# yacht, energy, concrete, wine or power
table: yacht
# Its middle third is left out. Null takes the first that has a gap, and in experiment=gap_splits each in turn.
column: null
train_size: 300
# Of the held-out rows, and of the gap's.
test_size: 500
seed: ${seed}
