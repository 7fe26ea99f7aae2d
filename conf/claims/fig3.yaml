rbf_detects:
  kind: statement
  source: Fig. 3a
  statement: The RBF kernel's uncertainty follows the data
  select: {model: rbf, metric: auroc}
  at_least: 0.9
periodic_is_worse:
  kind: statement
  source: Fig. 3b
  statement: With the released period, the periodic kernel is certain in far parts of the map
  select: {model: periodic, metric: auroc, ood_set: far}
  versus: {model: rbf}
  at_most: -0.01
  note: With that period, the repeats of the data lie just beyond the map.
short_period_is_worse:
  kind: question
  source: Fig. 3b, our variant
  statement: With half that period, the periodic kernel is certain in far parts of the map
  select: {model: periodic_short, metric: auroc, ood_set: far}
  versus: {model: rbf}
  at_most: -0.01
