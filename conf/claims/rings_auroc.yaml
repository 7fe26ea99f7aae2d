ordering_between:
  kind: statement
  source: Fig. S5
  statement: Between the rings, RBF-like priors beat ReLU and erf
  select: {model: [rbf, cosine, rbf_network], metric: auroc, ood_set: between}
  versus: {model: [relu, relu_2, erf_2]}
  at_least: 0.1
rbf_detects:
  kind: statement
  source: Fig. S5
  statement: The RBF kernel and RBF network detect the centre and the gap
  select: {model: [rbf, rbf_network], metric: auroc, ood_set: [centre, between]}
  at_least: 0.8
others_miss_gap:
  kind: statement
  source: Fig. S5
  statement: ReLU and erf do not detect the gap
  select: {model: [relu, relu_2, erf_2], metric: auroc, ood_set: between}
  at_most: 0.7
others_miss_centre:
  kind: statement
  source: Fig. S5
  statement: ReLU and erf do not detect the centre
  select: {model: [relu, relu_2, erf_2], metric: auroc, ood_set: centre}
  at_most: 0.7
  note: Between the rings, the statement holds.
