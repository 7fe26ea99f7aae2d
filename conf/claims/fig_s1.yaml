relu_varies:
  kind: statement
  source: Fig. S1
  statement: The ReLU prior's σ varies far more over the map than the erf and cosine priors' do
  select: {model: [relu, relu_2], metric: prior_std_ratio}
  versus: {model: [erf, erf_2, cosine]}
  ratio: true
  at_least: 2
erf_and_cosine_flat:
  kind: statement
  source: Fig. S1
  statement: The erf and cosine priors' σ is nearly constant
  select: {model: [erf, erf_2, cosine], metric: prior_std_ratio}
  at_most: 1.25
