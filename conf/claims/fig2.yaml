cosine_detects:
  kind: statement
  source: Fig. 2b, e
  statement: The cosine network's uncertainty follows the data
  select: {model: cosine, metric: auroc}
  at_least: 0.9
relu_less_suited:
  kind: statement
  source: Fig. 2a
  statement: Near the data, the ReLU kernel detects OOD inputs less well
  select: {model: relu, inference: exact, metric: auroc, ood_set: near}
  versus: {model: cosine}
  at_most: -0.01
rbf_network_fades:
  kind: statement
  source: Fig. 2c
  statement: The RBF network's uncertainty fades towards the edge
  select: {model: rbf_network, inference: exact, metric: edge_std_ratio}
  at_most: 0.9
finite_like_infinite:
  kind: statement
  source: Fig. 2d-f
  statement: Wide finite networks have nearly their kernel's σ map
  select: {model: [relu, cosine, rbf_network], metric: distance_from_limit}
  at_most: 0.2
