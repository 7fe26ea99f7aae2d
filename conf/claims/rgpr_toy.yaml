map_overconfident:
  kind: sanity
  source: RGPR
  statement: Far away, the point estimate is certain
  select: {inference: map, metric: limit_confidence}
  at_least: 0.99
laplace_not_uniform:
  kind: statement
  source: RGPR
  statement: Far away, Laplace alone stays above uniform confidence
  select: {inference: laplace, metric: limit_confidence}
  above: 0.26
laplace_mitigates:
  kind: statement
  source: RGPR
  statement: Far away, Laplace is less confident than the point estimate
  select: {inference: laplace, metric: limit_confidence}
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
  source: RGPR
  statement: Hidden layers improve detection near the data
  select: {inference: rgpr, metric: auroc, ood_set: near}
  versus: {inference: rgpr_input}
  above: 0
detects_far:
  kind: statement
  source: RGPR
  statement: Within the map too, RGPR detects far inputs better than Laplace alone
  select: {inference: rgpr, metric: auroc, ood_set: far}
  versus: {inference: laplace}
  above: 0
