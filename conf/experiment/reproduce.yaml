# @package _global_
title: Reproduction of both papers
experiments:
  - fig1
  - fig2
  - fig3
  - mixture_auroc
  - fig4
  - fig5
  - fig6
  - fig7
  - table1
  - table1_notebook
  - fig8
  - reverse_test
  - density_link
  - density_limit
  - fig_s1
  - fig_s2
  - fig_s3
  - fig_s4
  - fig_s5
  - rings_auroc
  - fig_s6
  - fig_s7
  - fig_s8
  - fig_s9
  - table_s1
  - hmc_protocol
  - width_limit
  - nuts_vs_hmc
  - image_priors
  - approximations
  - gap_splits
  - weight_priors
  - rgpr_kernel
  - rgpr_toy
  - rgpr_theory
  - rgpr_posteriors
  - rgpr_regression
  - rgpr_rings
  - rgpr_mnist
  - rgpr_cifar10
  - rgpr_svhn
  - rgpr_cifar100
  - nngp_mnist
  - nngp_cifar10
# The first paper's figures and tables come first.
unhurried:
  [width_limit, nuts_vs_hmc, image_priors, approximations, gap_splits, weight_priors, rgpr_mnist, rgpr_cifar10,
   rgpr_svhn, rgpr_cifar100, nngp_mnist, nngp_cifar10]
# experiment=studies runs these in full.
shortened: [image_priors, approximations, gap_splits, weight_priors]
