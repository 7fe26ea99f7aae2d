rbf_detects:
  kind: statement
  source: Fig. 7a
  statement: The RBF kernel's uncertainty marks OOD inputs
  select: {model: rbf, metric: auroc}
  at_least: 0.9
periodic_does_not:
  kind: statement
  source: Fig. 7b
  statement: The periodic kernel's uncertainty does not
  select: {model: periodic, metric: auroc}
  at_most: 0.7
