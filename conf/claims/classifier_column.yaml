# What every column of RGPR's table shares. Each adds its own numbers.
map_overconfident:
  kind: sanity
  source: ${title}
  statement: Far away, the point estimate is certain
  select: {inference: map, metric: limit_confidence}
  at_least: 0.99
laplace_not_uniform:
  kind: statement
  finding: bayes_mitigates
  hindsight: true
  source: ${title}, and "Bayesian ReLU nets"
  statement: Far away, Laplace's confidence is below the point estimate's, and still not uniform
  select: {metric: overconfidence_kept}
  cases:
    "the precision by validation NLL": {inference: laplace}
    "the precision by evidence": {inference: laplace_evidence}
  at_least: 0.01
  at_most: 0.99
  departure: ${column.authors.departure}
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
  hindsight: true
  source: ${title}
  statement: At a finite distance too, RGPR rejects far-away noise
  select: {inference: rgpr, metric: fpr95_id_positive, ood_set: far_away}
  at_most: 0.01
# The slides give no spread. Five points is our allowance for another training run.
published:
  kind: published
  finding: table
  source: ${title}
  statement: Mean FPR@95
  select: {metric: fpr95_id_positive, ood_set: paper_mean}
  each: inference
  within: 0.05
  needs_all_sets: true
  departure: ${column.authors.departure}
published_ensemble:
  kind: published
  finding: table
  source: ${title}
  statement: "Mean FPR@95: deep ensemble"
  select: {inference: ensemble, metric: fpr95_id_positive, ood_set: paper_mean}
  needs_networks: 5
  within: 0.05
  needs_all_sets: true
  departure: ${column.authors.departure}
published_laplace:
  kind: published
  finding: table
  source: ${title}
  statement: "Mean FPR@95: Laplace"
  select: {inference: "${column.authors.laplace}", metric: fpr95_id_positive, ood_set: paper_mean}
  within: 0.05
  needs_all_sets: true
  departure: ${column.authors.departure}
# The slides do not say which tuning their row has, so it stands beside both.
published_rgpr:
  kind: published
  finding: table
  source: ${title}
  statement: "Mean FPR@95: RGPR"
  select: {metric: fpr95_id_positive, ood_set: paper_mean}
  cases:
    "RGPR tuned with noise": {inference: "${column.authors.rgpr_noise}"}
    "RGPR tuned on NLL": {inference: "${column.authors.rgpr}"}
  within: 0.05
  needs_all_sets: true
  departure: ${column.authors.departure}
beats_laplace:
  kind: statement
  finding: table
  source: ${title}
  statement: RGPR has a lower mean FPR@95 than the other methods on one network
  select: {metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: [map, temperature, gp_dscs, "${column.authors.laplace}"]}
  cases:
    "RGPR tuned with noise": {inference: "${column.authors.rgpr_noise}"}
    "RGPR tuned on NLL": {inference: "${column.authors.rgpr}"}
  below: 0
  needs_all_sets: true
  departure: ${column.authors.departure}
beats_ensemble:
  kind: statement
  finding: table
  source: ${title}
  statement: RGPR has a lower mean FPR@95 than the deep ensemble
  select: {metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: ensemble}
  cases:
    "RGPR tuned with noise": {inference: "${column.authors.rgpr_noise}"}
    "RGPR tuned on NLL": {inference: "${column.authors.rgpr}"}
  below: 0
  needs_networks: 5
  needs_all_sets: true
  departure: ${column.authors.departure}
laplace_beats_map:
  kind: statement
  finding: table
  source: ${title}
  statement: Laplace has a lower mean FPR@95 than MAP
  select: {inference: "${column.authors.laplace}", metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: map}
  below: 0
  needs_all_sets: true
  departure: ${column.authors.departure}
ensemble_against_map:
  kind: statement
  finding: table
  source: ${title}
  select: {inference: ensemble, metric: fpr95_id_positive, ood_set: paper_mean}
  versus: {inference: map}
  needs_networks: 5
  needs_all_sets: true
  departure: ${column.authors.departure}
# The slides speak of the mean. The probit follows it, and is free of the draws' noise.
keeps_accuracy:
  kind: statement
  finding: keeps_prediction
  hindsight: true
  source: ${title}, and "RGPR fixes asymptotic overconfidence"
  statement: RGPR retains the prediction of the network that it extends
  select: {inference: ["${column.authors.rgpr}", "${column.authors.rgpr_noise}"], metric: probit_accuracy}
  versus: {inference: "${column.authors.base}"}
  within: 0.001
  departure: ${column.authors.departure}
keeps_accuracy_by_draws:
  kind: question
  hindsight: true
  source: ${title}
  statement: With 100 Monte Carlo draws too, RGPR keeps the network's accuracy
  select: {inference: [rgpr, rgpr_noise], metric: test_accuracy}
  each: inference
  versus: {inference: map}
  within: 0.001
  note: The larger the added variance, the noisier the draws' mean. By the probit the accuracy stays.
features_lead:
  kind: question
  hindsight: true
  source: ${title}
  statement: A local GP on the features has a mean AUROC no lower than any other method's on one network
  select: {inference: feature_gp, metric: auroc, ood_set: mean}
  versus:
    inference: [map, temperature, gp_dscs, laplace, laplace_evidence, laplace_noise, rgpr_input, rgpr, rgpr_noise, energy,
      knn, mahalanobis, normalised_mahalanobis, block_knn]
  at_least: 0
