ood_more_certain:
  source: Fig. 6
  statement: The ReLU kernel is less certain of a test image than of an OOD image
  select: {metric: std_at_gamma, setting: test image}
  versus: {setting: OOD image}
  above: 0
