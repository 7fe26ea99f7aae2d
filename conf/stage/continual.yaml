_target_: pipeline.stages.continual.continual
name: replay
# Where one task ends and the next begins.
cuts: [3.5]
proposals: [-1.0, 7.0]
per_task: 20
grid: ${budget.grid}
settings:
  released: {energy: variance, temperature: 0.01}
  text: {energy: std, temperature: 1.0}
# Also replay at uniform inputs.
control: true
