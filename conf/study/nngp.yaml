# @package _global_
# Lee et al.'s protocol, and what a report says of their paper.
defaults:
  - /findings@papers.nngp.findings: nngp
  - _self_

paper: nngp
papers:
  nngp:
    heading: "A third source: networks as Gaussian processes"
    called: A third paper
    thesis: gives the accuracy of infinitely wide networks on images, and so checks our kernels.
    citation: >-
      The third is Jaehoon Lee, Yasaman Bahri, Roman Novak, Samuel Schoenholz, Jeffrey Pennington and Jascha
      Sohl-Dickstein, *Deep Neural Networks as Gaussian Processes*.
# Each seed draws other training images.
repeats: ${oc.select:budget.study.seeds,5}
dataset:
  train_limit: ${budget.train_images}
  train_pool: 10000
  same_norm: true
  ood_sets: []
  extra_sets: []
  ood_limit: 500
likelihood: {variance: 1.0e-10}
stage:
  name: accuracy
  caption: Accuracy of the exact GP on all ten classes, and its AUROC against uniform noise.
  # The run's own seeds repeat it.
  repeats: 1
