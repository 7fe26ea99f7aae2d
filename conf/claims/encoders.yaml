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
patches_cost_little:
  kind: question
  hindsight: true
  source: Encoders
  statement: On varied pictures, the patches cost the default at most 0.5 AUROC points
  select: {model: whole, metric: lead, ood_set: [cifar_dinov2, cifar_resnet, classes_dinov2, classes_resnet]}
  at_least: -0.005
texts_without_classes:
  kind: sanity
  hindsight: true
  source: Encoders
  statement: For texts without classes, the default has the nearest neighbour's mean AUROC
  select: {model: views_without_classes, metric: auroc, ood_set: texts}
  versus: {model: nearest_cosine}
  within: 0.0005
