leads_neighbours:
  kind: question
  hindsight: true
  source: ADBench
  statement: The local GP leads the mean distance to five neighbours by 0.8 AUROC points
  select: {model: local, metric: auroc, ood_set: mean}
  versus: {model: knn}
  at_least: 0.008
views_keep_up:
  kind: question
  hindsight: true
  source: ADBench
  statement: The default detector is at most 0.2 AUROC points behind the local GP
  select: {model: views, metric: auroc, ood_set: mean}
  versus: {model: local}
  at_least: -0.002
