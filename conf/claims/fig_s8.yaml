lowest_off_the_data:
  source: Fig. S8
  statement: On the OOD image's plane, the ReLU kernel's σ is lowest away from the training images
  select: {metric: std_at_delta, setting: OOD image}
  versus: {metric: least_std_at_training_images}
  below: 0
lowest_off_the_data_inside:
  source: Fig. S8
  statement: On the test image's plane, the ReLU kernel's σ is lowest away from the training images
  select: {metric: std_at_delta, setting: test image}
  versus: {metric: least_std_at_training_images}
  below: 0
