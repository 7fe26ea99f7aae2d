pooling_helps:
  kind: question
  source: Section E.2
  statement: The pooled convolutional prior detects other digits better than the RBF kernel, by 0.02
  select: {model: conv_pooled, metric: gain_over_first, setting: two digits, ood_set: split_mnist}
  at_least: 0.02
convolution_helps:
  kind: question
  source: Section E.2
  statement: Without pooling too, the convolutional prior detects other digits better than the RBF kernel, by 0.02
  select: {model: conv, metric: gain_over_first, setting: two digits, ood_set: split_mnist}
  at_least: 0.02
ratio_helps:
  kind: question
  source: Section E.2
  statement: The convolutional priors detect other digits better by the variance over the prior's, by 0.02
  select: {model: [conv, conv_pooled], metric: relative_gain, setting: two digits, ood_set: split_mnist}
  each: model
  at_least: 0.02
more_accurate:
  kind: question
  source: Section E.2
  statement: On ten digits, the pooled convolutional prior is more accurate than the RBF kernel
  select: {model: conv_pooled, metric: test_accuracy, setting: ten digits}
  versus: {model: rbf}
  above: 0
