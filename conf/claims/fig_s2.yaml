task_solved:
  kind: statement
  finding: prior_decides
  hindsight: true
  source: Section E, Fig. S2
  statement: Every architecture solves the task well
  select: {metric: test_accuracy}
  at_least: 0.95
tanh_like_erf:
  kind: statement
  finding: prior_decides
  hindsight: true
  source: Section E, Fig. S2
  statement: Tanh and erf networks give similar posteriors
  select: {model: tanh_2, metric: mean_std, ood_set: [near, far]}
  each: ood_set
  versus: {model: erf_2}
  ratio: true
  at_least: 0.8
  at_most: 1.25
uncertainty_differs:
  kind: statement
  finding: prior_decides
  hindsight: true
  source: Section E, Fig. S2
  statement: Far from the data, the architectures' uncertainties differ vastly
  select: {model: relu_2, metric: mean_std, ood_set: far}
  versus: {model: [erf_2, tanh_2, sigmoid_2]}
  ratio: true
  at_least: 2
