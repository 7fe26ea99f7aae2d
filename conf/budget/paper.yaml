# The papers' own protocols.
defaults: [cpu, _self_]
name: paper
skip: []
grid: 201
# Section F: 5 chains of 5,000 steps, of which 1,000 are burn-in, and 1,000 samples in all.
hmc: {protocol: published, chains: 5, warmup: 1000, draws: 200, thin: 20, max_doublings: 0}
nuts: {warmup: 500}
convnet: {kind: published, channels: [32, 64], hidden: 1024, epochs: 100, padding: 2, members: 5, ood_images: null}
searched_images: null
bfloat16: false
checkpoints: []
resnet:
  kind: published
  network: pipeline.models.classifiers.ResNet18
  width: 64
  members: 5
  images: null
  ood_images: null
  cifar10_images: null
  epochs: 100
  optimizer: sgd
  learning_rate: 0.1
  schedule: steps
  weight_decay: 5.0e-4
  augmented: 0.5
  padding: 4
gp_steps: 4000
threads: null
time_factor: 100
