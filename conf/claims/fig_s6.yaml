cosine_detects:
  kind: statement
  finding: classification
  hindsight: true
  source: Section E.1, Fig. S6
  statement: In classification too, the cosine network's uncertainty marks OOD inputs
  select: {model: cosine, metric: auroc}
  at_least: 0.8
rbf_network_detects:
  kind: statement
  finding: classification
  hindsight: true
  source: Section E.1, Fig. S6
  statement: The RBF network's uncertainty marks OOD inputs near the data
  select: {model: rbf_network, metric: auroc, ood_set: near}
  at_least: 0.8
relu_unsuitable:
  kind: statement
  finding: classification
  source: Section E.1, Fig. S6
  statement: Near the data, the ReLU network does not detect OOD inputs
  select: {model: relu, metric: [auroc, auroc_of_probability], ood_set: near}
  each: metric
  below: 0.8
  note: >-
    By the σ of its logit it does detect them, though less well than the cosine network: that σ is higher there than
    on the data. By the σ of its probability it does worse.
relu_less_suited:
  kind: statement
  finding: classification
  source: Section E.1, Fig. S6
  statement: Near the data, the ReLU network detects OOD inputs less well than the cosine network
  select: {model: relu, metric: auroc, ood_set: near}
  versus: {model: cosine}
  below: 0
