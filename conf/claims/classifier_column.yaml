# What every column of RGPR's table shares. Each adds its own numbers.
map_overconfident:
  kind: sanity
  source: ${title}
  statement: Far away, the point estimate is certain
  select: {inference: map, metric: limit_confidence}
  at_least: 0.99
laplace_not_uniform:
  kind: statement
  source: ${title}, and "Bayesian ReLU nets"
  statement: Far away, Laplace's confidence is below the point estimate's, and still not uniform
  select: {metric: overconfidence_kept}
  cases:
    "the precision by validation NLL": {inference: laplace}
    "the precision by evidence": {inference: laplace_evidence}
  at_least: 0.01
  at_most: 0.99
  refuted_at: paper
rgpr_uniform:
  kind: sanity
  source: ${title}
  statement: In the limit, RGPR's confidence is 1/C
  select: {inference: [rgpr_input, rgpr], metric: limit_confidence}
  published: 0.1
  within: 0.005
# The slides prove the limit alone.
rejects_far_noise:
  kind: question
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
# The order of the published rows can be seen on the paper's sets that are present. It is an order among large
# networks, so small ones can support it, and cannot refute it.
beats_laplace:
  kind: statement
  source: ${title}
  statement: RGPR has the lowest mean FPR@95 of the published methods
  select: {metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: [map, temperature, ensemble, gp_dscs, laplace, laplace_evidence]}
  cases:
    "RGPR tuned with noise": {inference: rgpr_noise}
    "RGPR tuned on NLL": {inference: rgpr}
  below: 0
  refuted_at: paper
  note: The slides do not name their tuning. The released variances for CIFAR-10 point to the one with noise.
laplace_beats_map:
  kind: statement
  source: ${title}
  statement: Laplace has a lower mean FPR@95 than MAP
  select: {metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: map}
  cases:
    "the precision by validation NLL": {inference: laplace}
    "the precision by evidence": {inference: laplace_evidence}
  below: 0
  refuted_at: paper
ensemble_against_map:
  kind: statement
  source: ${title}
  select: {inference: ensemble, metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: map}
  refuted_at: paper
# The slides speak of the mean. The probit follows it, and is free of the draws' noise.
keeps_accuracy:
  kind: statement
  source: ${title}, and "RGPR fixes asymptotic overconfidence"
  statement: RGPR retains the prediction of the network that it extends
  select: {inference: [rgpr, rgpr_noise], metric: probit_accuracy}
  versus: {inference: laplace}
  within: 0.001
  refuted_at: paper
keeps_accuracy_by_draws:
  kind: question
  source: ${title}
  statement: With 100 Monte Carlo draws too, RGPR keeps the network's accuracy
  select: {inference: [rgpr, rgpr_noise], metric: test_accuracy}
  each: inference
  versus: {inference: map}
  within: 0.001
  note: The larger the added variance, the noisier the draws' mean. By the probit the accuracy stays.
features_lead:
  kind: question
  source: ${title}
  statement: A local GP on the features has a mean AUROC no lower than any baseline's
  select: {inference: feature_gp, metric: auroc, ood_set: mean}
  versus:
    inference: [map, temperature, ensemble, gp_dscs, laplace, laplace_evidence, rgpr_input, rgpr, rgpr_noise, energy,
      knn, mahalanobis, normalised_mahalanobis, block_knn]
  at_least: 0
