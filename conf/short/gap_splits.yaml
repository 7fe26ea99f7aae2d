# @package _global_
defaults: [unjudged, _self_]
tuning: null
stage: {tables: [yacht, energy]}
budget: {seconds: {gap_splits: 30}}
