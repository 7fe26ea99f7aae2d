_target_: pipeline.datasets.synthetic.two_rings
seed: ${seed}
train_size: 50
test_size: 500
# OOD sets in place of the usual ones, as ranges of the radius: {gap: [4.5, 7.5], far: [15, .inf]}
regions: null
