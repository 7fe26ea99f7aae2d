finite_like_infinite:
  kind: statement
  source: Fig. S5
  statement: Finite networks have nearly their kernel's σ map on the rings
  select: {metric: distance_from_limit}
  at_most: 0.2
relu_misses_gap:
  kind: statement
  source: Fig. S5
  statement: Finite or not, ReLU networks do not detect the gap between the rings
  select: {model: relu, metric: auroc, ood_set: between}
  at_most: 0.7
rbf_network_detects:
  kind: statement
  source: Fig. S5
  statement: Finite or not, RBF networks detect the centre and the gap
  select: {model: rbf_network, metric: auroc, ood_set: [centre, between]}
  at_least: 0.8
