rbf_detects:
  source: Fig. 3a
  statement: The RBF kernel's uncertainty follows the data
  select: {model: rbf, metric: auroc}
  at_least: 0.9
periodic_is_worse:
  source: Fig. 3b
  statement: With the released period, the periodic kernel is certain in far parts of the map
  select: {model: periodic, metric: auroc, ood_set: far}
  versus: {model: rbf}
  below: 0
short_period_is_worse:
  source: Fig. 3b, our variant
  statement: With half that period, the periodic kernel is certain in far parts of the map
  select: {model: periodic_short, metric: auroc, ood_set: far}
  versus: {model: rbf}
  below: 0
