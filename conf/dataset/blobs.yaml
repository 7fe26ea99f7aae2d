_target_: pipeline.datasets.synthetic.blobs
seed: ${seed}
train_size: 200
test_size: 500
# OOD sets in place of the usual ones, as ranges of sds from the nearest centre: {edge: [3, 4]}
regions: null
