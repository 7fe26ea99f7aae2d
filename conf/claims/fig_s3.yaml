error_shrinks:
  kind: sanity
  source: Fig. S3
  statement: The error falls as one over the root of the number of draws
  select: {metric: error_slope}
  at_least: -0.65
  at_most: -0.35
posterior_unaffected:
  kind: statement
  finding: approximations
  hindsight: true
  source: Section E, Fig. S3
  statement: With 100,000 draws the posterior is only marginally affected
  select: {metric: posterior_std_error}
  at_most: 0.05
