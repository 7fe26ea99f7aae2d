# Any plane has a least σ. What can fail is that it lies away from the training images, as under the RBF kernel.
lowest_off_the_data:
  kind: statement
  finding: images
  hindsight: true
  source: Section E.2, Fig. S8
  statement: On the OOD image's plane, the ReLU kernel's σ is lowest away from the training images
  select: {metric: remoteness_of_least_std, setting: OOD image}
  at_least: 0.25
lowest_off_the_data_inside:
  kind: statement
  finding: images
  hindsight: true
  source: Section E.2, Fig. S8
  statement: On the test image's plane, the ReLU kernel's σ is lowest away from the training images
  select: {metric: remoteness_of_least_std, setting: test image}
  at_least: 0.25
