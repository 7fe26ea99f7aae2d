defaults: [classifier_column, _self_]
published:
  published: {map: 0.389, temperature: 0.349, gp_dscs: 0.467}
published_ensemble: {published: 0.51}
published_laplace: {published: 0.298}
published_rgpr: {published: 0.242}
ensemble_against_map:
  statement: The ensemble has a higher mean FPR@95 than MAP
  above: 0
accurate:
  kind: sanity
  source: ${title}
  statement: The network is at least 91% accurate
  select: {inference: map, metric: test_accuracy}
  at_least: 0.91
far_below_laplace:
  kind: question
  hindsight: true
  source: ${title}
  statement: Tuned with noise, RGPR's mean FPR@95 over all sets present is ten points below Laplace's
  select: {inference: rgpr_noise, metric: fpr95_id_positive, ood_set: mean}
  versus: {inference: laplace}
  at_most: -0.1
