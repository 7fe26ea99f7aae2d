map_overconfident:
  kind: statement
  finding: map_overconfident
  source: RGPR, "Problem with ReLU nets"
  statement: Far away, the point estimate is certain
  select: {inference: map, metric: limit_confidence}
  at_least: 0.99
# A percent is kept from each end, so that a Laplace that equals MAP fails, as does a uniform one.
laplace_not_uniform:
  kind: statement
  finding: bayes_mitigates
  hindsight: true
  source: RGPR, "Bayesian ReLU nets"
  statement: Far away, Laplace's confidence is below the point estimate's, and still not uniform
  select: {inference: laplace, metric: kept_by_precision}
  cases: &precisions
    "the precision 10, which we set for a legible picture": {setting: precision 10}
    "the precision 0.1, which the weight decay implies": {setting: precision 0.1}
  at_least: 0.01
  at_most: 0.99
laplace_mitigates_far_away_most:
  kind: question
  source: Our question
  statement: Laplace lowers the confidence far away by more than on test inputs
  select: {inference: laplace, metric: far_less_near}
  versus: {inference: map}
  below: 0
laplace_mitigates_much:
  kind: question
  hindsight: true
  source: Our question
  statement: Far away, Laplace is five points less confident than the point estimate
  select: {inference: laplace, metric: limit_confidence}
  versus: {inference: map}
  at_most: -0.05
rgpr_uniform:
  kind: statement
  finding: uniform_far_away
  source: RGPR, "RGPR fixes asymptotic overconfidence"
  statement: Far away, RGPR's confidence is 1/C
  select: {inference: [rgpr_input, rgpr], metric: limit_confidence}
  published: 0.25
  within: 0.01
keeps_accuracy:
  kind: statement
  finding: keeps_prediction
  source: RGPR, "RGPR fixes asymptotic overconfidence"
  statement: RGPR retains the accuracy of the network that it extends
  select: {inference: [rgpr_input, rgpr], metric: test_accuracy}
  versus: {inference: laplace}
  within: 0.001
hidden_layers_help:
  kind: statement
  finding: near_the_data
  source: RGPR, "Extending RGPR to non-asymptotic regimes"
  statement: Hidden layers improve detection near the data
  select: {inference: rgpr, metric: auroc_by_precision, ood_set: near}
  versus: {inference: rgpr_input}
  cases: *precisions
  above: 0
detects_far:
  kind: statement
  finding: near_the_data
  source: RGPR, "A brief summary"
  statement: At a finite distance too, RGPR detects far inputs better than Laplace alone
  select: {inference: rgpr, metric: auroc_by_precision, ood_set: far}
  versus: {inference: laplace}
  cases: *precisions
  above: 0
