relu_varies:
  kind: statement
  finding: not_distance
  source: Section E, Fig. S1
  statement: The ReLU prior's σ varies more over the map than the erf and cosine priors' do
  select: {model: [relu, relu_2], metric: prior_std_ratio}
  versus: {model: [erf, erf_2, cosine]}
  above: 0
relu_depends_on_norm:
  kind: statement
  finding: not_distance
  source: Fig. S1
  statement: The ReLU prior's σ grows with the input's norm
  select: {model: [relu, relu_2], metric: prior_std_by_norm}
  at_least: 1.01
# The caption can be read in two ways.
relu_depends_on_angle:
  kind: statement
  finding: not_distance
  source: Fig. S1
  statement: The ReLU prior depends on the angle
  select: {model: [relu, relu_2], metric: prior_std_by_angle}
  cases: {"the prior σ that the figure shows": {}, "the kernel between two inputs": {metric: kernel_by_angle}}
  at_least: 0.01
  note: The prior σ is the same all around a circle. Only the covariance of two inputs depends on their angle.
erf_and_cosine_flat:
  kind: question
  hindsight: true
  source: Our question on Fig. S1
  statement: The erf and cosine priors' σ is nearly constant
  select: {model: [erf, erf_2, cosine], metric: prior_std_ratio}
  at_most: 1.25
