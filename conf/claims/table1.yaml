# Each tolerance is the standard deviation of that figure over 200 data sets. The paper does not say what its ± is.
risk_rbf:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: Empirical risk, RBF kernel
  select: {model: rbf, metric: risk}
  published: 0.111
  published_spread: 0.007
  within: 0.013
risk_periodic:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: Empirical risk, periodic kernel
  select: {model: periodic, metric: risk}
  published: 0.094
  published_spread: 0.006
  within: 0.015
kl_rbf:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: KL from the prior, RBF kernel
  select: {model: rbf, metric: kl}
  published: 8.849
  published_spread: 0.119
  within: 0.361
kl_periodic:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: KL from the prior, periodic kernel
  select: {model: periodic, metric: kl}
  published: 6.143
  published_spread: 0.096
  within: 0.196
bound_rbf:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: PAC-Bayes bound, RBF kernel
  select: {model: rbf, metric: bound}
  published: 0.496
  published_spread: 0.01
  within: 0.018
bound_periodic:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: PAC-Bayes bound, periodic kernel
  select: {model: periodic, metric: bound}
  published: 0.419
  published_spread: 0.008
  within: 0.022
log_evidence_rbf:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: Log evidence, RBF kernel
  select: {model: rbf, metric: log_evidence}
  published: -27.595
  published_spread: 0.549
  within: 1.171
log_evidence_periodic:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: Log evidence, periodic kernel
  select: {model: periodic, metric: log_evidence}
  published: -23.532
  published_spread: 0.406
  within: 1.262
test_mse_rbf:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: Test MSE, RBF kernel
  select: {model: rbf, metric: test_mse}
  published: 0.029
  published_spread: 0.016
  within: 0.017
test_mse_periodic:
  kind: published
  finding: table1
  hindsight: true
  source: Table 1
  statement: Test MSE, periodic kernel
  select: {model: periodic, metric: test_mse}
  published: 0.014
  published_spread: 0.008
  within: 0.009
tighter_bound:
  kind: statement
  finding: trade_off
  source: Section 7
  statement: The periodic kernel has the tighter bound
  select: {model: periodic, metric: bound}
  versus: {model: rbf}
  below: 0
higher_evidence:
  kind: statement
  finding: trade_off
  source: Section 7
  statement: The periodic kernel has the higher evidence
  select: {model: periodic, metric: log_evidence}
  versus: {model: rbf}
  above: 0
lower_test_error:
  kind: statement
  finding: trade_off
  source: Section 7
  statement: The periodic kernel has the lower test error
  select: {model: periodic, metric: test_mse}
  versus: {model: rbf}
  below: 0
