_target_: pipeline.datasets.synthetic.gaussian_mixture
seed: ${seed}
train_size: 20
test_size: 500
offset: 2.0
variance: 0.5
# OOD sets in place of the usual ones, as ranges of sds from the nearest centre: {edge: [3, 4]}
regions: null
