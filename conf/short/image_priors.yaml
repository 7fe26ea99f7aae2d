# @package _global_
defaults: [unjudged, _self_]
stage:
  # Two give the spread over tasks, which MLflow has under released names.
  tasks: [0, 1]
  evidence_rows: ${oc.select:budget.digit_images.short_evidence,100}
budget: {seconds: {image_priors: 40}}
dataset:
  train_size_of_all: ${budget.train_images}
  test_limit: ${oc.select:budget.digit_images.short_test,500}
