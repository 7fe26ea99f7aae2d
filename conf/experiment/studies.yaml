# @package _global_
title: Our own studies
experiments: [approximations, gap_splits, image_priors, weight_priors]
unhurried: ${experiments}
