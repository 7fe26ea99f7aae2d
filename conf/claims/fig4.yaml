both_fit:
  kind: statement
  finding: weight_prior
  hindsight: true
  source: Section 5, Fig. 4
  statement: Both priors fit the data well
  select: {metric: test_mse}
  at_most: 0.04
uncertainty_differs:
  kind: statement
  finding: weight_prior
  hindsight: true
  source: Section 5, Fig. 4
  statement: Away from the data, the two priors' uncertainties differ vastly
  select: {model: standard, metric: mean_std, ood_set: outside}
  versus: {model: width_aware}
  ratio: true
  at_least: 3
