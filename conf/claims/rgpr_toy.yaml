map_overconfident:
  kind: sanity
  source: RGPR
  statement: Far away, the point estimate is certain
  select: {inference: map, metric: limit_confidence}
  at_least: 0.99
# A percent is kept from each end, so that a Laplace that equals MAP fails, as does a uniform one.
laplace_not_uniform:
  kind: statement
  source: RGPR, "Bayesian ReLU nets"
  statement: Far away, Laplace's confidence is below the point estimate's, and still not uniform
  plain: Far from its data, a Bayesian ReLU classifier stays more confident than a guess
  select: {inference: laplace, metric: overconfidence_kept}
  at_least: 0.01
  at_most: 0.99
laplace_mitigates:
  kind: statement
  source: RGPR, "A brief summary"
  statement: Laplace mitigates the overconfidence far away to some degree
  select: {inference: laplace, metric: overconfidence_kept}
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
  source: Our question
  statement: Far away, Laplace is five points less confident than the point estimate
  select: {inference: laplace, metric: limit_confidence}
  versus: {inference: map}
  at_most: -0.05
rgpr_uniform:
  kind: sanity
  source: RGPR
  statement: Far away, RGPR's confidence is 1/C
  select: {inference: [rgpr_input, rgpr], metric: limit_confidence}
  published: 0.25
  within: 0.01
hidden_layers_help:
  kind: statement
  source: RGPR, "Extending RGPR to non-asymptotic regimes"
  statement: Hidden layers improve detection near the data
  select: {inference: rgpr, metric: auroc, ood_set: near}
  versus: {inference: rgpr_input}
  above: 0
detects_far:
  kind: statement
  source: RGPR, "A brief summary"
  statement: At a finite distance too, RGPR detects far inputs better than Laplace alone
  plain: RGPR makes it notice such inputs
  select: {inference: rgpr, metric: auroc, ood_set: far}
  versus: {inference: laplace}
  above: 0
