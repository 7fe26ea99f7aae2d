_target_: pipeline.nuts
chains: ${budget.nuts.chains}
warmup: ${budget.nuts.warmup}
draws: ${budget.nuts.draws}
max_tree_depth: ${budget.nuts.max_tree_depth}
thin: 1
# False samples the output layer too.
integrate_output: true
target_acceptance: 0.8
# Processes that share the chains. The draws do not depend on it.
workers: 1
# A fit beyond any of these has not converged.
max_r_hat: 1.05
min_ess: 200
max_divergences: 0
# The whole posterior is raised to the power 1 / temperature.
temperature: 1.0
