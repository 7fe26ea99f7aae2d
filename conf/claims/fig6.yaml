ood_more_certain:
  kind: statement
  finding: images
  hindsight: true
  source: Section 6, Fig. 6
  statement: The ReLU kernel is much less certain of a test image than of an OOD image
  select: {metric: std_at_gamma, setting: test image}
  versus: {setting: OOD image}
  ratio: true
  at_least: 1.5
