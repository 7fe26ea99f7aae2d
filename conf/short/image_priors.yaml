# @package _global_
defaults: [unjudged, _self_]
stage:
  tasks: [0]
  evidence_rows: ${oc.select:budget.digit_images.short_evidence,100}
budget: {seconds: {image_priors: 30}}
dataset:
  train_size_of_all: ${budget.train_images}
  test_limit: ${oc.select:budget.digit_images.short_test,500}
