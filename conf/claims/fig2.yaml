cosine_detects:
  kind: statement
  finding: designed_networks
  hindsight: true
  source: Section 4, Fig. 2b and e
  statement: The cosine network's uncertainty detects OOD inputs, as the RBF kernel's does
  select: {model: cosine, metric: auroc}
  at_least: 0.8
rbf_network_fades:
  kind: statement
  finding: designed_networks
  hindsight: true
  source: Section 4, Fig. 2c
  statement: The RBF network's uncertainty fades towards the edge, unlike the cosine network's
  select: {model: rbf_network, inference: exact, metric: edge_std_ratio}
  versus: {model: cosine}
  below: 0
finite_like_infinite:
  kind: statement
  finding: finite_like_infinite
  hindsight: true
  source: Section 4, Fig. 2d to f
  statement: At moderate widths, a finite network's σ map resembles its kernel's
  select: {model: [relu, cosine, rbf_network], metric: distance_from_limit}
  at_most: 0.2
