best_mean:
  kind: question
  hindsight: true
  source: Encoders
  statement: The default scorer has the best mean AUROC
  select: {model: views, metric: auroc, ood_set: mean}
  versus:
    model: [feature_gp, nearest_cosine, knn, block_knn, mahalanobis, normalised_mahalanobis, relative_mahalanobis,
      sngp, vim, energy, confidence, laplace, rgpr]
  above: 0
never_far_behind:
  kind: question
  hindsight: true
  source: Encoders
  statement: On no task is the default more than 1.5 AUROC points below the nearest neighbour by cosine
  select: {model: nearest_cosine, metric: lead}
  at_least: -0.015
