map_overconfident:
  source: RGPR
  statement: Far away, the point estimate is certain
  select: {inference: map, metric: limit_confidence}
  at_least: 0.99
laplace_not_uniform:
  source: RGPR
  statement: Far away, Laplace alone stays above uniform confidence
  select: {inference: laplace, metric: limit_confidence}
  above: 0.11
rgpr_uniform:
  source: RGPR
  statement: Far away, RGPR's confidence is 1/C
  select: {inference: [rgpr_input, rgpr], metric: limit_confidence}
  published: 0.1
  within: 0.01
# The slides give no spread. Five points is our allowance for another training run.
published:
  source: RGPR's table
  statement: Mean FPR@95
  select: {metric: fpr95_id_positive, ood_set: paper_mean}
  each: inference
  published: {map: 0.389, temperature: 0.349, ensemble: 0.510, gp_dscs: 0.467, laplace: 0.298, rgpr: 0.242}
  within: 0.05
  budgets: [paper]
  needs_all_sets: true
beats_laplace:
  source: RGPR's table
  statement: RGPR's mean FPR@95 is below Laplace's
  select: {inference: rgpr, metric: fpr95_id_positive, ood_set: mean}
  versus: {inference: laplace}
  below: 0
keeps_accuracy:
  source: RGPR
  statement: RGPR keeps the network's accuracy
  select: {inference: rgpr, metric: test_accuracy}
  versus: {inference: map}
  within: 0.001
