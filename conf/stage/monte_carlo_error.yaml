_target_: pipeline.stages.monte_carlo_error.monte_carlo_error
name: monte_carlo_error
draws: ${budget.monte_carlo_draws}
repeats: 10
