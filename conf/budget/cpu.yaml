# Sized for two cores.
name: cpu
# Experiments that a reproduction leaves out.
skip: [rgpr_svhn, rgpr_cifar100]
# The seeds of each cheap experiment.
repeats: 10
grid: 101
data_sets: 200
train_images: 1000
test_images: null
monte_carlo_draws: [100, 1000, 10000, 100000]
hmc: {protocol: adaptive, chains: 8, warmup: 60, draws: 125, thin: 1, max_doublings: 5, max_steps: 128}
nuts: {chains: 4, warmup: 100, draws: 250, max_tree_depth: 8}
temperatures: 400
widths: [5, 20, 100, 500]
prior_draws: 500
langevin_steps: 600
# Langevin steps of an audit's reverse test.
audit_steps: 200
mlp_epochs: 300
# Of an ensemble, VI, dropout and full Laplace.
descent_steps: 6000
# Of our own studies: their seeds, and the steps of each approximation in them.
study: {seeds: 5, gap_seeds: 5, image_seeds: 3, steps: 2000}
# Of each chain of SGHMC.
chain_draws: 20
# Of the image priors: the training images of all ten digits, the test images of each source, and the
# training images whose evidence tunes a prior. The short version takes fewer.
digit_images: {train: 2000, test: 1000, short_test: 500, evidence: 200, short_evidence: 100}
# `images` limits the training set, and `ood_images` each OOD set; null takes all.
# The `kind` is "published" for the authors' network and recipe.
convnet: {kind: other, channels: [16, 32], hidden: 256, epochs: 3, padding: 0, members: 3, images: null, ood_images: 2000}
# The depths of the public ResNets that the CIFAR-10 column takes. With none, it trains as the other columns do.
checkpoints: [20, 32, 56]
# The columns of colour images.
resnet:
  kind: other
  network: pipeline.models.classifiers.SixConvolutions
  width: 16
  members: 2
  images: 20000
  ood_images: 2000
  # The public networks need these for their Laplace approximation and the baselines alone.
  cifar10_images: 10000
  epochs: 12
  optimizer: nesterov
  learning_rate: 0.2
  schedule: triangle
  weight_decay: 1.5e-3
  augmented: 1.0
  padding: 2
gp_steps: 300
# Of the baseline knn, in RGPR's table.
searched_images: 12000
# For training those networks: true, false, or null for where the processor has it.
bfloat16: null
# The threads of each experiment in a reproduction.
threads: 1
# Rough seconds of one seed on one core, to start the longest first and to tell the time left.
# All are multiplied by time_factor.
time_factor: 1
seconds:
  other: 1
  rgpr_cifar10: 480
  rgpr_mnist: 400
  hmc_protocol: 150
  rgpr_regression: 2
  rgpr_posteriors: 2
  density_limit: 3
  approximations: 170
  image_priors: 150
  gap_splits: 160
  weight_priors: 270
  nngp_mnist: 5
  nngp_cifar10: 5
  table_s1: 90
  reverse_test: 65
  fig_s5: 65
  fig4: 50
  fig2: 45
  rgpr_rings: 40
  nuts_vs_hmc: 35
  fig_s6: 25
  width_limit: 15
  fig_s9: 15
  fig_s3: 13
  fig5: 3.5
  table1: 3
  fig6: 2.5
  fig_s7: 2.5
  fig8: 2
  rings_auroc: 2
  fig_s8: 1
  rgpr_cifar100: 3000
  rgpr_svhn: 1200
  adbench: 800
  macrodata: 330
  encoders: 800
