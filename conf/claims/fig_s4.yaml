rbf_is_distance:
  source: Fig. S4
  statement: The RBF kernel falls with distance
  select: {model: rbf, metric: rank_correlation}
  at_most: -0.99
common_are_not:
  source: Fig. S4
  statement: Common architectures' kernels are no falling function of distance
  select: {model: [relu, relu_2, erf_2], metric: rank_correlation}
  above: -0.99
