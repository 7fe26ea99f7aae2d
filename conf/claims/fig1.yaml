rbf_detects:
  kind: statement
  finding: rbf_detects
  hindsight: true
  source: Section 1, Fig. 1a
  statement: Under the RBF kernel, uncertainty stays high in OOD regions
  select: {model: rbf, metric: auroc}
  at_least: 0.8
two_hypotheses:
  kind: statement
  finding: no_intrinsic_link
  source: Fig. 1b
  statement: With two hypotheses, no uncertainty is left anywhere
  select: {setting: posterior, metric: largest_std}
  at_most: 0.001
