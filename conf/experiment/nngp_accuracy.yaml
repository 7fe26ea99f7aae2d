# @package _global_
title: Our kernels against Lee et al.'s accuracies
experiments: [nngp_mnist, nngp_cifar10]
