binary_bound:
  kind: statement
  finding: bayes_mitigates
  source: RGPR, "Bayesian ReLU nets"
  statement: With two classes, Laplace's confidence far away stays under the bound that its eigenvalues give
  select: {metric: share_of_bound}
  at_most: 1
bound_is_tight:
  kind: question
  source: Our question on RGPR
  statement: The largest logit far away reaches a tenth of that bound
  select: {metric: share_of_bound}
  at_least: 0.1
orders:
  kind: statement
  finding: cubic_growth
  source: RGPR, "Achieving the uniform confidence"
  statement: Far away, the order in α is that of the slides
  select: {metric: order}
  each: setting
  published: {mean: 1, "Laplace's variance": 2, "RGPR's variance": 3}
  within: 0.01
# The slides assume that the kernel is near zero on the training inputs.
additive:
  kind: statement
  finding: post_hoc
  source: RGPR, "Extending ReLU BNNs"
  statement: With a residual that is small on the training data, the additive σ is within a tenth of the exact one
  select: {metric: additive_sd_error, setting: small residual}
  at_most: 0.1
additive_at_default:
  kind: question
  source: Our question on RGPR
  statement: With σ² = 1 too, the additive σ is within a tenth of the exact one
  select: {metric: additive_sd_error, setting: σ² = 1}
  at_most: 0.1
  note: The targets then tell something about the residual, which the additive σ ignores, so it is too wide.
