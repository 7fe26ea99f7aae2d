# @package _global_
# What the short versions of our studies share.
notes:
  - >-
    Our studies run here in short versions, from one seed, and nothing is judged by them.
    bayes-ood experiment=studies runs them in full.
claims: null
repeats: 1
