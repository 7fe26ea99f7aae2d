# @package _global_
defaults: [unjudged, _self_]
tuning: null
budget: {seconds: {approximations: 80}}
