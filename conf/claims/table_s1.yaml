# The paper's first row ranks by a variance that has rounded to 1 for many images, so it is compared
# with our row that does the same.
train_accuracy_rbf_l1:
  kind: published
  finding: table_s1
  hindsight: true
  source: Table S1
  statement: "Training accuracy: RBF kernel, l = 1"
  select: {model: rbf_l1, setting: rounded variance, metric: train_accuracy}
  published: 1.0
  within: 0.001
train_accuracy:
  kind: published
  finding: table_s1
  hindsight: true
  source: Table S1
  statement: Training accuracy
  select: {metric: train_accuracy}
  each: model
  published: {rbf_l5: 1.0, rbf_l10: 1.0, relu: 0.9974, erf: 0.9968, cosine_w1: 0.9968, cosine_w10: 1.0, cosine_w100: 1.0}
  within: 0.001
test_accuracy_rbf_l1:
  kind: published
  finding: table_s1
  hindsight: true
  source: Table S1
  statement: "Test accuracy: RBF kernel, l = 1"
  select: {model: rbf_l1, setting: rounded variance, metric: test_accuracy}
  published: 0.9935
  within: 0.001
test_accuracy:
  kind: published
  finding: table_s1
  hindsight: true
  source: Table S1
  statement: Test accuracy
  select: {metric: test_accuracy}
  each: model
  published: {rbf_l5: 0.9945, rbf_l10: 0.9942, relu: 0.9886, erf: 0.9876, cosine_w1: 0.9888, cosine_w10: 0.9948, cosine_w100: 0.9899}
  within: 0.001
auroc_split_rbf_l1:
  kind: published
  finding: table_s1
  hindsight: true
  source: Table S1
  statement: "AUROC on the other tasks: RBF kernel, l = 1"
  select: {model: rbf_l1, setting: rounded variance, metric: auroc, ood_set: split_mnist}
  published: 0.849
  within: 0.015
auroc_split:
  kind: published
  finding: table_s1
  hindsight: true
  source: Table S1
  statement: AUROC on the other tasks
  select: {metric: auroc, ood_set: split_mnist}
  each: model
  published: {rbf_l5: 0.892, rbf_l10: 0.884, relu: 0.884, erf: 0.884, cosine_w1: 0.88, cosine_w10: 0.885, cosine_w100: 0.895}
  within: 0.007
auroc_fashion_rbf_l1:
  kind: published
  finding: table_s1
  hindsight: true
  source: Table S1
  statement: "AUROC on Fashion-MNIST: RBF kernel, l = 1"
  select: {model: rbf_l1, setting: rounded variance, metric: auroc, ood_set: fashion_mnist}
  published: 0.893
  within: 0.015
auroc_fashion:
  kind: published
  finding: table_s1
  hindsight: true
  source: Table S1
  statement: AUROC on Fashion-MNIST
  select: {metric: auroc, ood_set: fashion_mnist}
  each: model
  published: {rbf_l5: 0.979, rbf_l10: 0.99, relu: 0.995, erf: 0.996, cosine_w1: 0.993, cosine_w10: 0.988, cosine_w100: 0.973}
  within: 0.007
rbf_does_not_excel:
  kind: statement
  finding: high_dimension
  hindsight: true
  source: Section E.2
  statement: On images, RBF-like kernels detect no better than the ReLU kernel
  select: {model: [rbf_l5, rbf_l10, cosine_w10, cosine_w100], metric: auroc, ood_set: [split_mnist, fashion_mnist]}
  each: ood_set
  versus: {model: relu}
  within: 0.03
