_target_: pipeline.datasets.synthetic.regression_1d
seed: ${seed}
train_size: 20
test_size: 500
noise: 0.2
intervals: [[1.0, 1.3], [3.5, 3.8], [5.2, 5.5]]
# OOD sets in place of the usual ones, as ranges of x: {gap: [2, 3]}
regions: null
