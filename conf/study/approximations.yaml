# @package _global_
# The approximations that the studies compare.
defaults:
  - /inference@inferences.ensemble: ensemble
  - /inference@inferences.plain_ensemble: plain_ensemble
  - /inference@inferences.anchored_ensemble: anchored_ensemble
  - /inference@inferences.repulsive_ensemble: repulsive_ensemble
  - /inference@inferences.vi: vi
  - /inference@inferences.dropout: dropout
  - /inference@inferences.full_laplace: full_laplace
  - /inference@inferences.swag: swag
  - /inference@inferences.sghmc: sghmc
  - _self_

# Three values of one option for each. The likelihood of the first seed's validation points chooses.
tuning:
  ensemble: {learning_rate: [0.01, 0.03, 0.1]}
  plain_ensemble: {learning_rate: [0.01, 0.03, 0.1]}
  anchored_ensemble: {learning_rate: [0.01, 0.03, 0.1]}
  repulsive_ensemble: {points: [2, 4, 8]}
  vi: {learning_rate: [0.01, 0.03, 0.1]}
  dropout: {rate: [0.01, 0.03, 0.1]}
  full_laplace: {learning_rate: [0.01, 0.03, 0.1]}
  swag: {step_share: [0.03, 0.1, 0.3]}
  sghmc: {step_share: [0.01, 0.03, 0.1]}
inferences:
  ensemble:
    steps: ${oc.select:budget.study.steps,2000}
  plain_ensemble:
    steps: ${oc.select:budget.study.steps,2000}
  anchored_ensemble:
    steps: ${oc.select:budget.study.steps,2000}
  repulsive_ensemble:
    steps: ${oc.select:budget.study.steps,2000}
  vi:
    steps: ${oc.select:budget.study.steps,2000}
    draws: 200
  dropout:
    steps: ${oc.select:budget.study.steps,2000}
    draws: 200
  full_laplace:
    steps: ${oc.select:budget.study.steps,2000}
  swag:
    steps: ${oc.select:budget.study.steps,2000}
    draws: 200
    batch_size: 10
  sghmc:
    steps: ${oc.select:budget.study.steps,2000}
    batch_size: 10
