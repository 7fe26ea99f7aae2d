_target_: pipeline.datasets.synthetic.gaussian_mixture
seed: ${seed}
train_size: 20
test_size: 500
offset: 2.0
variance: 0.5
