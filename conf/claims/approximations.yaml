# Each must hold for both networks on both data sets.
near_its_floor:
  kind: question
  hindsight: true
  source: Our question on Section E.2
  statement: The approximation's σ map lies no more than 0.15 farther from HMC's than as many true draws do
  select:
    inference: &all
      [ensemble, plain_ensemble, anchored_ensemble, repulsive_ensemble, vi, dropout, full_laplace, swag, sghmc]
    metric: distance_beyond_floor
    ood_set: ""
  each: inference
  at_most: 0.15
modes_collapse:
  kind: question
  hindsight: true
  source: Our question on Section E.2
  statement: Under ReLU on the rings, the ensemble's σ map is nearer to HMC's than that of an ensemble of modes
  select: {inference: [plain_ensemble, anchored_ensemble], model: relu, setting: rings, metric: distance_from_reference, ood_set: ""}
  each: inference
  versus: {inference: ensemble}
  below: 0
# Under the ReLU prior on the rings, the true posterior detects poorly.
no_better_in_the_gap:
  kind: question
  hindsight: true
  source: Our question on Section E.2
  statement: Under ReLU, the approximation detects the gap between the rings no better than HMC, but for 0.1
  select: {inference: *all, model: relu, metric: gain_over_reference, ood_set: between}
  each: inference
  at_most: 0.1
