# On the rings, the RBF kernel detects the gap far better than the ReLU priors do.
rings_order_holds:
  kind: question
  hindsight: true
  source: Our question on Fig. S5
  statement: On real tables too, the ReLU prior detects a gap less well than the RBF kernel
  select: {model: [relu, relu_2], metric: gain_over_first, setting: all splits}
  each: model
  below: 0
beats_the_neighbour:
  kind: question
  hindsight: true
  source: Our question on Fig. S5
  statement: On real tables, the prior detects a gap better than the distance to the nearest training row
  select: {model: [rbf, relu_2], metric: gain_over_neighbour, setting: all splits}
  each: model
  above: 0
undetected_is_harmless:
  kind: question
  hindsight: true
  source: Our question on Section 7
  statement: In the gaps that a prior does not detect, its RMSE is at most a tenth above the held-out one
  select: {model: [rbf, relu_2], metric: rmse_ratio, setting: undetected gaps}
  each: model
  at_most: 1.1
undetected_is_covered:
  kind: question
  hindsight: true
  source: Our question on Section 7
  statement: In the gaps that a prior does not detect, its 90% interval covers at least 85% of the targets
  select: {model: [rbf, relu_2], metric: coverage, setting: undetected gaps}
  each: model
  at_least: 0.85
predicts_as_hmc:
  kind: question
  hindsight: true
  source: Our question on Section E.2
  statement: In the gaps of real tables, the approximation's NLL is at most 0.1 above HMC's
  select:
    inference: [ensemble, plain_ensemble, anchored_ensemble, repulsive_ensemble, vi, dropout, full_laplace, swag, sghmc]
    metric: nll_over_reference
  each: inference
  at_most: 0.1
