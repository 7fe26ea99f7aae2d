rbf_detects:
  kind: statement
  finding: rbf_detects
  hindsight: true
  source: Section 4, Fig. 3a
  statement: The RBF kernel's uncertainty is well suited for OOD detection
  select: {model: rbf, metric: auroc}
  at_least: 0.8
periodic_is_worse:
  kind: statement
  finding: no_intrinsic_link
  source: Section 4, Fig. 3b
  statement: Under the authors' periodic kernel, uncertainty reflects the data less than under the RBF kernel
  select: {model: periodic_released, metric: auroc, ood_set: far}
  versus: {model: rbf}
  below: 0
periodic_is_unsuited:
  kind: statement
  finding: no_intrinsic_link
  hindsight: true
  source: Section 4, Fig. 3b
  statement: The authors' periodic kernel does not detect inputs far from the data
  select: {model: periodic_released, metric: auroc, ood_set: far}
  below: 0.8
  note: >-
    It does detect most of them. It is falsely certain only where its variance comes out negative, as it does for
    about an eighth of the far inputs.
released_kernel_is_valid:
  kind: question
  source: Our question on Fig. 3b
  statement: The authors' periodic kernel gives no far input a negative variance
  select: {model: periodic_released, metric: negative_variance_share, ood_set: far}
  at_most: 0
  note: A periodic function of the distance is not positive definite in two dimensions.
worse_where_valid:
  kind: question
  source: Our question on Fig. 3b
  statement: It detects less well than the RBF kernel even among the inputs whose variance is not negative
  select: {model: periodic_released, metric: auroc_where_valid, ood_set: far}
  versus: {model: rbf, metric: auroc}
  below: 0
valid_period_is_worse:
  kind: question
  hindsight: true
  source: Our question on Fig. 3b
  statement: A valid periodic kernel detects far inputs less well than the RBF kernel
  select: {model: [periodic, periodic_short], metric: auroc, ood_set: far}
  each: model
  versus: {model: rbf}
  at_most: -0.01
  note: With the period 15, the repeats of the data lie just beyond the map.
