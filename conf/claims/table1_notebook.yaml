# Our copy of the paper has no legible value in this column, so these are the authors' notebook's, on its data set.
bayes_risk:
  kind: published
  finding: table1
  source: Table 1, in the authors' notebook
  statement: Empirical Bayes risk
  select: {metric: bayes_risk}
  each: model
  published: {rbf: 0.037954, periodic: 0.051004}
  within: 0.0005
