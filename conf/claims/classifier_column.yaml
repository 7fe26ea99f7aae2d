# What every column of RGPR's table shares. Each adds its own numbers.
map_overconfident:
  kind: sanity
  source: ${title}
  statement: Far away, the point estimate is certain
  select: {inference: map, metric: limit_confidence}
  at_least: 0.99
laplace_not_uniform:
  kind: statement
  source: ${title}
  statement: Far away, Laplace alone stays above uniform confidence
  select: {inference: laplace, metric: limit_confidence}
  above: 0.11
rgpr_uniform:
  kind: sanity
  source: ${title}
  statement: In the limit, RGPR's confidence is 1/C
  select: {inference: [rgpr_input, rgpr], metric: limit_confidence}
  published: 0.1
  within: 0.005
rejects_far_noise:
  kind: statement
  source: ${title}
  statement: At a finite distance too, RGPR rejects far-away noise
  select: {inference: rgpr, metric: fpr95_id_positive, ood_set: far_away}
  at_most: 0.01
# The slides give no spread. Five points is our allowance for another training run. Nor do they say which
# tuning their RGPR row has, so it stands beside both.
published:
  kind: published
  source: ${title}
  statement: Mean FPR@95
  select: {metric: fpr95_id_positive, ood_set: paper_mean}
  each: inference
  within: 0.05
  budgets: [paper]
  needs_all_sets: true
# The order of the published rows can be judged on the paper's sets that are present.
beats_laplace:
  kind: statement
  source: ${title}
  statement: RGPR has the lowest mean FPR@95 of the published methods
  select: {inference: [rgpr, rgpr_noise], metric: fpr95_id_positive, ood_set: paper_mean}
  each: inference
  versus: {inference: [map, temperature, ensemble, gp_dscs, laplace]}
  below: 0
laplace_beats_map:
  kind: statement
  source: ${title}
  statement: Laplace has a lower mean FPR@95 than MAP
  select: {inference: laplace, metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: map}
  below: 0
ensemble_against_map:
  kind: statement
  source: ${title}
  select: {inference: ensemble, metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: map}
keeps_accuracy:
  kind: statement
  source: ${title}
  statement: RGPR keeps the network's accuracy
  select: {inference: [rgpr, rgpr_noise], metric: test_accuracy}
  each: inference
  versus: {inference: map}
  within: 0.001
features_lead:
  kind: question
  source: ${title}
  statement: A local GP on the features has a mean AUROC no lower than any baseline's
  select: {inference: feature_gp, metric: auroc, ood_set: mean}
  versus:
    inference: [map, temperature, ensemble, gp_dscs, laplace, rgpr_input, rgpr, rgpr_noise, energy, knn, mahalanobis,
      normalised_mahalanobis, block_knn]
  at_least: 0
