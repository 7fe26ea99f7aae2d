far_field:
  kind: sanity
  source: RGPR
  statement: On the rings too, RGPR's confidence tends to 1/2
  select: {inference: [rgpr_input, rgpr], metric: limit_confidence}
  published: 0.5
  within: 0.01
gap_sampled:
  kind: question
  hindsight: true
  source: Our question
  statement: RGPR on the input makes a sampled ReLU network detect the gap between the rings
  select: {inference: hmc_rgpr, metric: auroc, ood_set: between}
  at_least: 0.8
  note: Its variance grows with the distance from the data's mean, whatever lies there.
gap_trained:
  kind: question
  source: Our question
  statement: RGPR with hidden layers detects the gap better than Laplace alone
  select: {inference: rgpr, metric: auroc, ood_set: between}
  versus: {inference: laplace}
  above: 0
features_detect:
  kind: question
  hindsight: true
  source: Our question
  statement: A local GP on the network's features detects the gap and the far field
  select: {inference: feature_gp, metric: auroc, ood_set: [between, outside, scaled up]}
  each: ood_set
  at_least: 0.8
