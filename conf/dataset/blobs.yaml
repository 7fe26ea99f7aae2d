_target_: pipeline.datasets.synthetic.blobs
seed: ${seed}
train_size: 200
test_size: 500
