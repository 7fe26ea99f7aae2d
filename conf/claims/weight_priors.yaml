# Written before the study ran, with a trial's AUROCs on the rings in view.
detects_as_rbf_on_rings:
  kind: question
  hindsight: true
  source: Our question on Fig. S5
  statement: Between the rings, the network's AUROC is at most 0.05 below the RBF kernel's
  select:
    model: &changes [laplace, student_t, hierarchical, cold, warm, gelu, layer_norm, residual]
    metric: gain_over_rbf
    setting: rings
  each: model
  at_least: -0.05
helps_on_rings:
  kind: question
  hindsight: true
  source: Our question on Fig. S5
  statement: Between the rings, the change raises the plain ReLU network's AUROC by at least 0.05
  select: {model: *changes, metric: gain_over_plain, setting: rings}
  each: model
  at_least: 0.05
detects_as_rbf_in_table:
  kind: question
  source: Our question on Fig. S5
  statement: In the table's gap, the network's AUROC is at most 0.05 below the RBF kernel's
  select:
    model: [relu, laplace, student_t, hierarchical, cold, warm, gelu, layer_norm, residual]
    metric: gain_over_rbf
    setting: table
  each: model
  at_least: -0.05
helps_in_table:
  kind: question
  source: Our question on Fig. S5
  statement: In the table's gap, the change raises the plain ReLU network's AUROC by at least 0.05
  select: {model: *changes, metric: gain_over_plain, setting: table}
  each: model
  at_least: 0.05
