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
  published: {map: 0.282, temperature: 0.284, ensemble: 0.230, gp_dscs: 0.278, laplace: 0.248, rgpr: 0.036}
  within: 0.05
  budgets: [paper]
  needs_all_sets: true
accurate:
  source: RGPR
  statement: The network is at least 99% accurate
  select: {inference: map, metric: test_accuracy}
  at_least: 0.99
few_false_positives:
  source: RGPR's table
  statement: Tuned with smooth noise, RGPR's mean FPR@95 is at most 5%
  select: {inference: rgpr_noise, metric: fpr95_id_positive, ood_set: mean}
  at_most: 0.05
beats_laplace:
  source: RGPR's table
  statement: Tuned with smooth noise, RGPR's mean FPR@95 is at most a quarter of Laplace's
  select: {inference: rgpr_noise, metric: fpr95_id_positive, ood_set: mean}
  versus: {inference: laplace}
  ratio: true
  at_most: 0.25
few_false_positives_on_nll:
  source: RGPR's table
  statement: Tuned on NLL alone, RGPR's mean FPR@95 is at most 5%
  select: {inference: rgpr, metric: fpr95_id_positive, ood_set: mean}
  at_most: 0.05
beats_laplace_on_nll:
  source: RGPR's table
  statement: Tuned on NLL alone, RGPR's mean FPR@95 is at most a quarter of Laplace's
  select: {inference: rgpr, metric: fpr95_id_positive, ood_set: mean}
  versus: {inference: laplace}
  ratio: true
  at_most: 0.25
keeps_accuracy:
  source: RGPR
  statement: RGPR keeps the network's accuracy
  select: {inference: [rgpr, rgpr_noise], metric: test_accuracy}
  versus: {inference: map}
  within: 0.001
