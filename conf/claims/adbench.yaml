leads_neighbours:
  kind: question
  source: ADBench
  statement: The default detector leads the mean distance to five neighbours by 0.8 AUROC points
  select: {model: local, metric: auroc, ood_set: mean}
  versus: {model: knn}
  at_least: 0.008
