relu_less_suited:
  kind: statement
  finding: common_architectures
  hindsight: true
  source: Section 4, Fig. 2a
  statement: The 2-layer ReLU kernel is less suited for OOD detection than the RBF kernel
  select: {model: relu_2, metric: auroc, ood_set: near}
  versus: {model: rbf}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0
  note: >-
    On this mixture, the two detect about equally well.
not_reflective:
  kind: statement
  finding: common_architectures
  hindsight: true
  source: Section E, Fig. S2
  statement: Just beyond the data, a common architecture's uncertainty does not detect OOD inputs
  select: {model: [relu, relu_2, relu_4, erf_2, tanh_2, sigmoid_2], metric: auroc, ood_set: near}
  each: model
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0.8
  note: >-
    They do detect them. Their σ rises gently, so their maps look dark near the data. But it is still higher there
    than on the data, and a detector needs only that order.
