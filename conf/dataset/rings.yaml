_target_: pipeline.datasets.synthetic.two_rings
seed: ${seed}
train_size: 50
test_size: 500
