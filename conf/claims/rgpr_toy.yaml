map_overconfident:
  source: RGPR
  statement: Far away, the point estimate is certain
  select: {inference: map, metric: limit_confidence}
  at_least: 0.99
laplace_not_uniform:
  source: RGPR
  statement: Far away, Laplace alone stays above uniform confidence
  select: {inference: laplace, metric: limit_confidence}
  above: 0.26
rgpr_uniform:
  source: RGPR
  statement: Far away, RGPR's confidence is 1/C
  select: {inference: [rgpr_input, rgpr], metric: limit_confidence}
  published: 0.25
  within: 0.01
hidden_layers_help:
  source: RGPR
  statement: Hidden layers improve detection near the data
  select: {inference: rgpr, metric: auroc, ood_set: near}
  versus: {inference: rgpr_input}
  above: 0
