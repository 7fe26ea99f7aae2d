rbf_detects:
  source: Fig. 3a
  statement: The RBF kernel's uncertainty follows the data
  select: {model: rbf, metric: auroc}
  at_least: 0.9
periodic_is_worse:
  source: Fig. 3b
  statement: The periodic kernel is certain in places far from the data
  select: {model: periodic, metric: auroc, ood_set: far}
  versus: {model: rbf}
  below: 0
