_target_: pipeline.stages.hmc_protocol.hmc_protocol
name: hmc_protocol
# Which of the inferences follows Section F. The run's own is the reference.
tested: published
grid: ${budget.grid}
