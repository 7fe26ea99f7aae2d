defaults: [classifier_column, _self_]
published:
  published: {map: 0.282, temperature: 0.284, gp_dscs: 0.278}
published_ensemble: {published: 0.23}
published_laplace: {published: 0.248}
# Five points would take in a result of twice the published one.
published_rgpr: {published: 0.036, within: 0.02, hindsight: true}
ensemble_against_map:
  statement: The ensemble has a lower mean FPR@95 than MAP
  below: 0
accurate:
  kind: sanity
  source: ${title}
  statement: The network is at least 99% accurate
  select: {inference: map, metric: test_accuracy}
  at_least: 0.99
few_false_positives:
  kind: question
  hindsight: true
  source: ${title}
  statement: RGPR's mean FPR@95 over all sets present is at most 5%
  select: {inference: [rgpr, rgpr_noise], metric: fpr95_id_positive, ood_set: mean}
  each: inference
  at_most: 0.05
far_below_laplace:
  kind: question
  hindsight: true
  source: ${title}
  statement: RGPR's mean FPR@95 is at most a quarter of Laplace's
  select: {inference: [rgpr, rgpr_noise], metric: fpr95_id_positive, ood_set: paper_mean}
  each: inference
  versus: {inference: laplace}
  ratio: true
  at_most: 0.25
