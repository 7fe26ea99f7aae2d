ink_matters:
  kind: question
  hindsight: true
  source: Our question on Section E.2
  statement: The RBF kernel detects other digits better on images of one length
  select: {model: rbf_one_length, metric: gain_over_first, setting: two digits, ood_set: split_mnist}
  above: 0
convolution_helps:
  kind: question
  hindsight: true
  source: Our question on Section E.2
  statement: The convolutional prior detects other digits better than the RBF kernel on images of one length
  select: {model: [conv, conv_pooled], setting: two digits, ood_set: split_mnist, metric: gain_over_control}
  each: model
  cases: {"the variance": {metric: gain_over_control}, "the variance over the prior's": {metric: relative_gain_over_control}}
  above: 0
beats_the_neighbour:
  kind: question
  hindsight: true
  source: Our question on Section E.2
  statement: The prior detects other digits better than the nearest neighbour by cosine
  select: {model: [rbf_one_length, conv, conv_pooled], setting: two digits, ood_set: split_mnist, metric: gain_over_neighbour}
  each: model
  cases: {"the variance": {metric: gain_over_neighbour}, "the variance over the prior's": {metric: relative_gain_over_neighbour}}
  above: 0
more_accurate:
  kind: question
  hindsight: true
  source: Our question on Section E.2
  statement: On ten digits, the pooled convolutional prior is more accurate than the RBF kernel
  select: {model: conv_pooled, metric: test_accuracy, setting: ten digits}
  versus: {model: [rbf, rbf_one_length]}
  above: 0
