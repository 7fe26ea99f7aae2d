_target_: pipeline.hmc
chains: ${budget.hmc.chains}
warmup: ${budget.hmc.warmup}
draws: ${budget.hmc.draws}
thin: ${budget.hmc.thin}
max_doublings: ${budget.hmc.max_doublings}
protocol: ${budget.hmc.protocol}
max_steps: ${budget.hmc.max_steps}
# False samples the output layer too.
integrate_output: true
target_acceptance: 0.75
# Null adapts it, or takes Section F's under the published protocol.
step_size: null
# A fit beyond any of these has not converged.
max_r_hat: 1.05
min_ess: 200
max_divergences: 0
# The whole posterior is raised to the power 1 / temperature.
temperature: 1.0
