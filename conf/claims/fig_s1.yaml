relu_varies:
  source: Fig. S1
  statement: The ReLU prior's σ grows with the input's norm
  select: {model: [relu, relu_2], metric: prior_std_ratio}
  at_least: 2
erf_and_cosine_flat:
  source: Fig. S1
  statement: The erf and cosine priors' σ is nearly constant
  select: {model: [erf, erf_2, cosine], metric: prior_std_ratio}
  at_most: 1.25
