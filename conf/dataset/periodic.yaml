_target_: pipeline.datasets.synthetic.periodic
seed: ${seed}
train_size: 35
test_size: 500
# Section F says 3, which cannot give Table 1. The released code has 0.3.
noise: 0.3
# OOD sets in place of the usual ones, as ranges of x: {later: [13, 20]}
regions: null
