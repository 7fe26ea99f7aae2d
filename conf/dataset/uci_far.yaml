# A random split of a UCI table, with OOD inputs at 2000 × N(0, I).
_target_: pipeline.datasets.uci_tables.with_far_inputs
root: ${paths.data}
# yacht, energy, concrete, wine or power
table: yacht
train_size: 1000
test_size: 500
seed: ${seed}
