uniform:
  kind: statement
  finding: post_hoc
  source: RGPR, "Extending ReLU BNNs"
  statement: On top of another Gaussian posterior too, RGPR's confidence far away is 1/2
  select: {inference: [full_laplace, swag], setting: with RGPR, metric: limit_confidence}
  each: inference
  published: 0.5
  within: 0.01
not_uniform_alone:
  kind: statement
  finding: bayes_mitigates
  source: RGPR, "Achieving the uniform confidence"
  statement: Alone, that posterior stays more confident far away than a guess
  select: {inference: [full_laplace, swag], setting: alone, metric: limit_confidence}
  each: inference
  at_least: 0.51
