# The authors' code has this experiment, and the slides leave it out.
wider_far_away:
  kind: question
  source: Our question on RGPR's code
  statement: Far away, RGPR's predictive sd is at least ten times Laplace's
  select: {inference: rgpr, metric: predictive_sd, ood_set: far_away, setting: &tables [yacht, energy, concrete, wine, power]}
  each: setting
  versus: {inference: laplace}
  ratio: true
  at_least: 10
as_narrow_on_test_rows:
  kind: question
  source: Our question on RGPR's code
  statement: On test rows, RGPR's predictive sd is at most a tenth above Laplace's
  select: {inference: rgpr, metric: predictive_sd, ood_set: held_out, setting: *tables}
  each: setting
  versus: {inference: laplace}
  ratio: true
  at_most: 1.1
