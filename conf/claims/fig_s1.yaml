relu_varies:
  kind: statement
  source: Section E, Fig. S1
  statement: The ReLU prior's σ varies more over the map than the erf and cosine priors' do
  select: {model: [relu, relu_2], metric: prior_std_ratio}
  versus: {model: [erf, erf_2, cosine]}
  above: 0
erf_and_cosine_flat:
  kind: question
  source: Our question on Fig. S1
  statement: The erf and cosine priors' σ is nearly constant
  select: {model: [erf, erf_2, cosine], metric: prior_std_ratio}
  at_most: 1.25
