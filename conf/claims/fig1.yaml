rbf_detects:
  kind: statement
  source: Fig. 1a
  statement: The RBF kernel's uncertainty marks OOD inputs
  select: {model: rbf, metric: auroc}
  at_least: 0.9
two_hypotheses:
  kind: sanity
  source: Fig. 1b
  statement: With two hypotheses, no uncertainty is left anywhere
  select: {setting: posterior, metric: largest_std}
  at_most: 0.001
