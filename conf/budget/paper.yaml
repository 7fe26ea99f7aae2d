# The papers' own protocols.
defaults: [cpu, _self_]
name: paper
skip: []
grid: 201
# Section F: 5 chains of 5,000 steps, of which 1,000 are burn-in, and 1,000 samples in all.
hmc: {protocol: published, chains: 5, warmup: 1000, draws: 200, thin: 20, max_doublings: 0}
nuts: {warmup: 500}
convnet: {channels: [32, 64], hidden: 1024, epochs: 100, padding: 2}
resnet: {width: 64, epochs: 100, members: 5, cifar10_images: null}
gp_steps: 4000
threads: null
time_factor: 100
