# @package _global_
defaults: [unjudged, _self_]
stage: {with_table: false, arms: [relu, gelu]}
budget: {seconds: {weight_priors: 40}}
