_target_: pipeline.sghmc
# The rate, times the largest curvature.
step_share: 0.01
friction: 0.1
batch_size: 16
chains: 10
# Of each chain.
draws: ${oc.select:budget.chain_draws,50}
steps: ${oc.select:budget.descent_steps,6000}
learning_rate: 0.1
# The whole posterior is raised to the power 1 / temperature.
temperature: 1.0
