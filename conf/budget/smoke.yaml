# Runs every code path quickly. Its numbers mean little, and no claim is judged by them.
defaults: [cpu, _self_]
name: smoke
skip: [rgpr_cifar10, rgpr_svhn, rgpr_cifar100]
repeats: 1
grid: 15
bfloat16: false
data_sets: 3
train_images: 100
test_images: 400
monte_carlo_draws: [1000, 10000]
hmc: {chains: 2, warmup: 6, draws: 8, max_doublings: 0, max_steps: 4}
nuts: {chains: 2, warmup: 6, draws: 8, max_tree_depth: 3}
temperatures: 3
widths: [5, 500]
prior_draws: 10
langevin_steps: 6
audit_steps: 6
mlp_epochs: 20
descent_steps: 12
study: {seeds: 1, gap_seeds: 1, image_seeds: 1, steps: 12}
chain_draws: 4
digit_images: {train: 40, test: 40, short_test: 40, evidence: 8, short_evidence: 8}
checkpoints: []
convnet: {kind: published, channels: [4, 8], hidden: 16, epochs: 1, members: 2, images: 600}
resnet: {width: 2, epochs: 1, images: 200, cifar10_images: 200}
gp_steps: 3
time_factor: 0.02
section_f: {warmup: 2, draws: 8, thin: 1, reference_doublings: 0}
