no_generative_model:
  kind: statement
  finding: images
  source: Section E.2
  statement: On images, the samples of the RBF and ReLU kernels differ from the data
  select: {model: [rbf_l5, relu], metric: p_value}
  below: 0.05
control:
  kind: sanity
  source: Our check
  statement: The same test does not tell training images from test images
  select: {model: training images, metric: p_value}
  at_least: 0.05
