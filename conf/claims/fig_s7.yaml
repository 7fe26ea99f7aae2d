ood_more_certain:
  kind: statement
  finding: images
  source: Section E.2, Fig. S7
  statement: The RBF kernel is less certain of a test image than of an OOD image
  select: {metric: std_at_gamma, setting: test image}
  versus: {setting: OOD image}
  above: 0
no_length_scale_separates:
  kind: statement
  finding: images
  source: Section E.2
  statement: That OOD image lies nearer to the training images than that test image
  select: {metric: distance_to_training, setting: OOD image}
  versus: {setting: test image}
  below: 0
lowest_at_the_data:
  kind: statement
  finding: images
  hindsight: true
  source: Section E.2
  statement: On each plane, the RBF kernel's σ is lowest at a training image
  select: {metric: remoteness_of_least_std, setting: [test image, OOD image]}
  each: setting
  below: 0.25
