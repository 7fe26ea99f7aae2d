both_fit:
  kind: statement
  source: Fig. 4
  statement: Both priors fit the data, to within the noise variance
  select: {metric: test_mse}
  at_most: 0.04
uncertainty_differs:
  kind: statement
  source: Fig. 4
  statement: The standard prior is far more uncertain away from the data
  select: {model: standard, metric: mean_std, ood_set: outside}
  versus: {model: width_aware}
  ratio: true
  at_least: 3
