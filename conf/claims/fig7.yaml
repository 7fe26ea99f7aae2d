rbf_detects:
  kind: statement
  finding: rbf_detects
  hindsight: true
  source: Section 7, Fig. 7a
  statement: The RBF kernel's uncertainty marks OOD inputs
  select: {model: rbf, metric: auroc}
  at_least: 0.8
periodic_does_not:
  kind: statement
  finding: trade_off
  hindsight: true
  source: Section 7, Fig. 7b
  statement: The periodic kernel's uncertainty does not
  select: {model: periodic, metric: auroc}
  below: 0.8
