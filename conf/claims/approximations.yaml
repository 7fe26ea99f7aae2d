far_from_posterior:
  kind: question
  source: Our question on Section E.2
  statement: Each approximation's σ map lies at least a quarter of HMC's from it
  select: {inference: [ensemble, vi, dropout, full_laplace], metric: distance_from_reference}
  each: inference
  at_least: 0.25
# Under the ReLU prior on the rings, the true posterior detects poorly.
better_by_being_worse:
  kind: question
  source: Our question on Section E.2
  statement: Under ReLU, the approximation detects the gap between the rings better than HMC, by 0.1
  select: {inference: [ensemble, vi, dropout, full_laplace], model: relu, metric: auroc, ood_set: between}
  each: inference
  versus: {inference: hmc}
  at_least: 0.1
no_better_overall:
  kind: question
  source: Our question on Section E.2
  statement: Over all regions, no approximation detects better than HMC by more than 0.02
  select: {inference: [ensemble, vi, dropout, full_laplace], metric: gain_over_reference}
  each: inference
  at_most: 0.02
