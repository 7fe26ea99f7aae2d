_target_: pipeline.datasets.encoder_tasks.encoder_task
root: ${paths.data}
# The stage sets the next five for each of its tasks.
name: clinc
ood_sets: []
held_out: 0
train_limit: null
test_limit: null
# Of each draw. There are as many OOD inputs as test inputs.
sizes: {train: 2000, validation: 200, test: 600}
seed: ${seed}
