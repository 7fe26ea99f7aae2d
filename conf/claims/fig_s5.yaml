finite_like_infinite:
  kind: statement
  finding: finite_like_infinite
  hindsight: true
  source: Section 4, Fig. S5
  statement: On the rings too, a finite network's σ map resembles its kernel's
  select: {metric: distance_from_limit}
  at_most: 0.2
relu_misses_gap:
  kind: statement
  finding: common_architectures
  hindsight: true
  source: Section E, Fig. S5
  statement: Finite or not, ReLU networks do not detect the gap between the rings
  select: {model: relu, metric: auroc, ood_set: between}
  below: 0.8
rbf_network_detects:
  kind: statement
  finding: designed_networks
  hindsight: true
  source: Section E, Fig. S5
  statement: Finite or not, RBF networks detect the centre and the gap
  select: {model: rbf_network, metric: auroc, ood_set: [centre, between]}
  at_least: 0.8
