_target_: pipeline.stages.certain_regions.certain_regions
name: certain_regions
count: 100
grid: ${budget.grid}
settings:
  released: {energy: variance, temperature: 0.01}
  text: {energy: std, temperature: 1.0}
  footnote: {energy: log_density, temperature: 1.0}
