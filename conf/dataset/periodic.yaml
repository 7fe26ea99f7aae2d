_target_: pipeline.datasets.synthetic.periodic
seed: ${seed}
train_size: 35
test_size: 500
# Section F says 3, which cannot give Table 1. The released code has 0.3.
noise: 0.3
