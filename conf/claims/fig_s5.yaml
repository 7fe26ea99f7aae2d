finite_like_infinite:
  kind: statement
  source: Section 4, Fig. S5
  statement: On the rings too, a finite network's σ map resembles its kernel's
  select: {metric: distance_from_limit}
  at_most: 0.2
relu_misses_gap:
  kind: statement
  source: Section E, Fig. S5
  statement: Finite or not, ReLU networks do not detect the gap between the rings
  plain: A Bayesian ReLU network does not notice inputs in the gap between two rings of data
  select: {model: relu, metric: auroc, ood_set: between}
  below: 0.8
rbf_network_detects:
  kind: statement
  source: Section E, Fig. S5
  statement: Finite or not, RBF networks detect the centre and the gap
  plain: A network with another prior, the RBF network, does notice them
  select: {model: rbf_network, metric: auroc, ood_set: [centre, between]}
  at_least: 0.8
