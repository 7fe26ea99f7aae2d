_target_: pipeline.stages.sampler_agreement.sampler_agreement
name: sampler_agreement
grid: ${budget.grid}
likelihoods:
  regression: ${likelihood}
  classification: {_target_: pipeline.Bernoulli}
