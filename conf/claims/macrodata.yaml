leads_neighbours:
  kind: question
  hindsight: true
  source: OddBench and OvRBench
  statement: The default detector leads the mean distance to five neighbours by 3 AUROC points
  select: {model: views, metric: auroc, ood_set: mean}
  versus: {model: knn}
  at_least: 0.03
