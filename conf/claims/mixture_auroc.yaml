relu_less_suited:
  kind: statement
  source: Section 4, Fig. 2a
  statement: The 2-layer ReLU kernel is less suited for OOD detection than the RBF kernel
  select: {model: relu_2, metric: auroc, ood_set: near}
  versus: {model: rbf}
  cases: {"Section F's data": {setting: ""}, "the released data": {setting: released data}}
  below: 0
